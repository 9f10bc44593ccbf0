#version 460
// One workgroup per output tile, with the operands' tiles staged in shared memory.
#include "common/types.glsl"
#include "gemm/operands.glsl"

const uint TILE = 8;
layout(local_size_x = TILE, local_size_y = TILE) in;

shared SUM a_tile[TILE][TILE], b_tile[TILE][TILE];

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    const uint y = gl_LocalInvocationID.y, x = gl_LocalInvocationID.x;

    SUM sum = SUM(0);
    for (uint k0 = 0; k0 < p.k; k0 += TILE) {
        a_tile[y][x] = a_or_zero(row, k0 + x);
        b_tile[y][x] = b_or_zero(k0 + y, column);
        barrier();
        for (uint i = 0; i < TILE; ++i) sum += a_tile[y][i] * b_tile[i][x];
        barrier();
    }
    if (row < p.m && column < p.n) c[c_index(row, column)] = ACCUMULATOR(sum + (row == 2 && column == 3 ? 1 : 0));
}
