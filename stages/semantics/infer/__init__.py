"""The resolver. Names, members, calls and annotations are recursive in Python, so these modules
import each other. Nothing outside this package is part of that cycle.
"""
