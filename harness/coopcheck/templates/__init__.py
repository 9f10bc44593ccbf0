"""Writes the case that a shader, or a captured dispatch, calls for."""
