"""Running the stages: their table, the dask graph, its tasks, and what a worker remembers."""
