"""Finds what the user named: case files, captures, result files, and the cases in them."""
