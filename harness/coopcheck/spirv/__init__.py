"""SPIR-V modules as Python objects. SPIRV-Tools does the decoding, encoding and validation."""
