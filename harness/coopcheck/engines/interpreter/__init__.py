"""Executes SPIR-V with no driver, finds undefined behaviour, and bounds each result."""
