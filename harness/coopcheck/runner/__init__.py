"""Takes cases through collect, decide and explain, in worker processes."""
