"""Finds the first instruction at which a device leaves the interpreter.

Variants of the shader log the operands and results of a few instructions each, for one workgroup.
The interpreter says what the log should hold, and the earliest entry that the device gets wrong
leads to the next variant.
"""

from coopcheck.checking.localise.search import first_departure

__all__ = ["first_departure"]
