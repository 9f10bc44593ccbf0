"""Runs a program under the layer of native/layer/, and turns what that spools into a capture."""
