#version 450
layout(local_size_x = 16) in;
layout(push_constant) uniform Sizes { uint k; };
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };

#ifndef FIRST
#define FIRST 0
#endif

void main() {
    const uint row = gl_GlobalInvocationID.x;
    float sum = 0;
    for (uint i = FIRST; i < k; ++i) sum += a[row * k + i] * x[i];
    y[row] = sum;
}
