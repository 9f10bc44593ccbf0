"""Checks an author's own decode callback, and finds the field that it gets wrong."""
