"""A dense product as people store it: its operands, their values, the reference, and plans."""
