"""What every layer needs, and what knows nothing of shaders: errors, processes, libraries."""
