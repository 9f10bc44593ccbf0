#version 460
// C = A B in tiles of shared memory. tiled_gemm.cl is the same kernel, for timing Oclgrind beside it.

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Push { uint n; };

shared float left[16][16], right[16][16];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    float sum = 0;
    for (uint start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        barrier();
        for (uint k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
        barrier();
    }
    c[row * n + column] = sum;
}
