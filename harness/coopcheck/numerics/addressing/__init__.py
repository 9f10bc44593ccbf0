"""Tensor layouts and views: their description, the numpy model, and the rules of legal use."""
