"""The built-in shaders, and an author's kernel, as the jobs of a plan."""
