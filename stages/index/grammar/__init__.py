"""Grammar newer than the running Python, read through the running Python's own parser."""
