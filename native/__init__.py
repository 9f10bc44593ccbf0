"""Build steps of the native code."""
