"""Binds the buffers and push constants of a `shader` case to what its shader declares."""
