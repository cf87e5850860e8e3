"""`deps`: a change of a lock file, as a check of the project and of each package that it reaches.

`sides.py` finds the two locks, with `choice.py` if there are several. `load.py` fetches packages
and makes the inputs of the checks, `report.py` puts their findings together, and `advice.py` looks
for releases that would work.
"""
