"""`bounds`: which releases of a declared dependency a downstream works with.

Terms:

- The *reference* is a release that is taken to work. Every other is judged by `check` from it, so
  what knockon cannot see in either does not count.
- A *stretch* is a run of consecutive releases with one result.

Steps:

1. `declared` reads the requirements from downstream's metadata, and `poetry` translates Poetry's.
2. `reference` chooses the release that works.
3. `judge` checks every final release in the declared range. None is passed over, since a break may
   come and go. They share one memo, so a release costs only what it changed.
4. `summary` gives the ends, the findings and the requirement to write.

`survey` takes these steps for each dependency.
"""
