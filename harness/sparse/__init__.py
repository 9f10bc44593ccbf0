"""A sparse matrix in coordinate form, times a dense one."""
