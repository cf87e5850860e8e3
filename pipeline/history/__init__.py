"""A history: from a range of commits to what each one introduced and fixed.

Terms:

- A commit's *diff* names the upstream modules that it changes, and gives the version after it.
- A *segment* is a run of consecutive commits, and is one task.
- To *fold* a segment is to check each of its commits against its parent, in order. The parent's
  world is the commit's donor, so most commits compute no unit (`engine.cutoff`).
- A *probe* is a whole check from old to one commit.

Steps:

1. `segments` cuts the diffs into segments. `plan` runs them as a graph, with a probe of the end.
2. `fold` runs in each segment's task.
3. `reconcile` holds the sum of the commits' findings against probes, and corrects it. Any
   further probes run side by side, in rounds.
4. `replaced` sets apart the breaks that ended only because another took their place.
"""
