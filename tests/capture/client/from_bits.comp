#version 450
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { float target[]; };
void main() { target[gl_GlobalInvocationID.x] = uintBitsToFloat(source[gl_GlobalInvocationID.x]); }
