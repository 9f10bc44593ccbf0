"""The data-flow graph of a run, and the checks between dispatches that stand on it."""
