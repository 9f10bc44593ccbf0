#version 450
// y = A x, with one invocation for each row.
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint k; };

void main() {
    const uint row = gl_GlobalInvocationID.x;
    float sum = 0;
    for (uint i = 0; i < k; ++i) sum += a[row * k + i] * x[i];
    y[row] = sum;
}
