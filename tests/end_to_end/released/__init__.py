"""What knockon 0.1.0 gave its users, which every later version must still give.

`baseline.json` and `surface.json` were written by 0.1.0, and are never written again. They say "at
least these": a new flag, field or rule fails nothing here. These tests use only what is public.
"""
