"""Running the stages: their table, the runner, the dask graph, and what a worker remembers."""
