"""Experiments on a faulty callback. Each compares it with the reference on designed blocks."""
