"""Collects the evidence about a case, and decides its verdict."""
