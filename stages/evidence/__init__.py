"""Searches that rules use to prove or doubt a finding. Nothing here knows of any rule.

A search ends in one of three ways: it gives what it found, it gives nothing, or it gives up by
raising `OverBudget`. compare turns the last into a review, so no rule can take it for "not found".

`World.spelling` chooses the modules to look into. Only their facts decide.
"""
