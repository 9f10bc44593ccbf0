"""Seeded random shaders without undefined behaviour, on which interpreter and device must agree."""
