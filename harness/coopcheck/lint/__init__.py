"""What can be proved about a whole shader without running it.

The linter is an abstract interpreter. walk.py follows every path through the shader, with values
that may be known only in part (values.py, semantics.py). It notes which operands can reach each
load or store of a cooperative matrix. analysis.py holds those against the rules in alignment.py
and judge.py. structure.py and support.py have the rules that need no values.
"""
