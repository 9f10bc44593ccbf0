"""Puts what the native checks report into words, as findings."""
