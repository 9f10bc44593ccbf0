#version 450
// y = factor x, rounded to 16 bits.
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint count, first, step; float factor; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (at < count)
        y[at] = unpackHalf2x16(packHalf2x16(vec2(factor * x[at]))).x;
}
