"""`usage`: the upstream names that downstreams use.

`options.py` makes the request, `run.py` the graph and the answer, and `task.py` is what workers
run. This file imports none of them, as `import pipeline` loads it.
"""
