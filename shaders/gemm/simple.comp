#version 460
// One invocation per output element. This is the software path of every GEMM case.
#include "common/types.glsl"
#include "gemm/operands.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

SUM product(uint row, uint column) {
    SUM sum = SUM(0);
    for (uint i = 0; i < p.k; ++i) sum += a_element(row, i) * b_element(i, column);
    return sum;
}

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (row >= p.m || column >= p.n) return;

    const SUM sum = with_alpha_and_beta(over_parts(product(row, column), SUM), row, column);
    c[c_index(row, column)] = ACCUMULATOR(sum);
}
