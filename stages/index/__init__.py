"""The index stage: facts from the bytes of one blob."""
