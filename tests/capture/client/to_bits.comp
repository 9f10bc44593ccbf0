#version 450
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };
void main() {
    target[gl_GlobalInvocationID.x] = floatBitsToUint(exp(source[gl_GlobalInvocationID.x]));
}
