"""A shader's software twin: the same SPIR-V with matrices as arrays, and every access checked."""
