# The capture layer.
