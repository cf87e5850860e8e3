"""What `deps` adds to verify and merge: which modules a project reaches, and what follows.

1. `packages.py` makes manifests of the locked packages, and sorts them into moved and unmoved.
2. `links.py` lists the modules that one file imports or names.
3. `reach.py` follows those from the project's files, in the new world.
4. `roles.py` gives each package that imports a moved one its own upstreams and context.
5. `placing.py` weighs each finding in a dependency by how the project reaches it.
"""
