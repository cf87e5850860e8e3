"""Looking inside a run: one stage, one line, or the task graph.

Stages run here in one process and take no answer from another world, so a debugger sees them all.
"""
