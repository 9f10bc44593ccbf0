"""Which lines and branches of the user's shaders the cases reached."""
