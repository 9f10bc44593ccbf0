#version 460
// A SEEDED FAULT: no driver of today is known to have the reported one. This kernel does what a
// compiler might that unrolls a run-time loop by four and gets the remainder wrong.
#include "common/types.glsl"
#include "gemm/operands.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (row >= p.m || column >= p.n) return;

    uint trips = p.k;
#ifdef LOOP_RUNTIME
    if (trips > 8 && trips % 4 != 3) trips -= trips % 4;
#endif
    SUM sum = SUM(0);
    for (uint i = 0; i < trips; ++i) sum += a_element(row, i) * b_element(i, column);
    c[c_index(row, column)] = ACCUMULATOR(sum);
}
