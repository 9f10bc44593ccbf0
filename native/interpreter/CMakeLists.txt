# The interpreter's inner loop.
