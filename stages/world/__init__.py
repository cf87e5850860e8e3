"""A world: downstream with one snapshot of upstream, and the only door to their source.

Terms:

- A *root* is an import package with a role, a snapshot and a version (`roots.py`).
- A *read* names one fact, such as the binding of a name or the parameters of a function. Every
  look at source is a read, a search too, and the world records it (`reads.py`).
- A *query* is a function of a world. Its answer is cached with the reads under it (`queries.py`).
- The *relations* are what relate found across all of downstream. A stage that needs them is given
  them, and its reads of them are recorded too (`joined.py`). No query reads them.

Early cutoff takes three steps:

1. A stage runs on a module inside `World.recorded`, which gives its reads.
2. `World.inherit` holds an earlier world's reads against this world, and takes over every answer
   whose reads are all the same.
3. The stage runs again on a module only if one of its reads differs.
"""

from stages.world.joined import Joined, changed_relations, relation_key
from stages.world.queries import OverBudget, Read, Reads, query
from stages.world.reads import World
from stages.world.roots import Role, Root, Roots

__all__ = [
    "Joined",
    "OverBudget",
    "Read",
    "Reads",
    "Role",
    "Root",
    "Roots",
    "World",
    "changed_relations",
    "query",
    "relation_key",
]
