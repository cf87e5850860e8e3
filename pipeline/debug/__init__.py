"""Showing the inside of a run: one stage, one line, or the task graph.

Nothing here orders or calls a stage. The engine's runner does, in this process, so that a debugger
sees every unit.
"""
