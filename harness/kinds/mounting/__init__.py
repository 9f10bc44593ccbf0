"""Joins a case of the kind `shader` to its program: data, push constants and bindings."""
