#version 450
// y = A x, with one workgroup for each row.
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint k; };
shared float parts[8];

void main() {
    const uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    float sum = 0;
    for (uint i = lane; i < k; i += 8) sum += a[row * k + i] * x[i];
    parts[lane] = sum;
    barrier();
    if (lane == 0) {
        for (uint i = 1; i < 8; ++i) sum += parts[i];
        y[row] = sum;
    }
}
