"""Starting from the change: which of downstream's modules it can concern.

Terms:

- A *taint* is a name whose meaning may differ between the worlds, with a level (`taints.py`).
- A *carrier* is a definition whose facts mention a tainted name, and that is tainted in turn: an
  alias, a subclass, a function that returns it, an attribute that holds it.
- A definition is *in sight* if downstream can get to it, by a name or through others' facts.

Steps:

1. `seeds.py` diffs the facts of the changed modules, and `edits.py` their statements. `entries.py`,
   with `handling.py`, adds the functions that do something new with an argument. `sight.py` drops
   all that is out of sight.
2. `closure.py` finds carriers on both sides of the boundary, until there are no more.
   `corpus.py` chooses the files by their bytes, with `text.py`, `kin.py`, `imports.py` and
   `places.py`. `carriers.py` decides by their facts, which `mentions.py` lists by name.
3. `selection.py` gives the modules of downstream that spell a taint where it matters, as
   `spelling.py` tells.
4. `relations.py` adds those that patch, extend or import what the check of these has read.

Carriers and sight go by old's source: a verdict takes the same steps in both worlds until it
meets something that differs.

Every step errs towards more modules, and gives up if the change reaches far. So this decides only
how much is checked, and never what is found.
"""

from stages.compare import exposure
from stages.evidence.change import Change
from stages.narrowing import selection
from stages.narrowing.closure import Closure
from stages.narrowing.corpus import Corpus
from stages.narrowing.selection import Concern
from stages.narrowing.taints import TooWide
from stages.world import OverBudget


def concerned(change: Change, corpus: Corpus) -> dict[str, Concern] | None:
    """The modules in which a check can find anything; None if that may be any of them."""
    world = change.new.world
    modules = world.roots.downstream.manifest.checked_modules
    closure = Closure(corpus)
    try:
        closure.add_change(change)
    except (TooWide, OverBudget):
        return None
    found = selection.concerns(corpus, closure.taints)
    found |= dict.fromkeys(closure.holding, Concern(is_whole=True))
    found = dict.fromkeys(exposure.scanned(change), Concern(is_only_scanned=True)) | found
    return {module: found[module] for module in modules if module in found}
