"""Lets a run go on after it was killed."""
