#version 460
// Compiles only if glslang knows the extension that the macro EXTENSION names.
#if !EXTENSION
#error unknown extension
#endif
void main() {}
