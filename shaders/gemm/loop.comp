#version 460
// One invocation per output element, with the loop over K in the form that the case asks for.
#include "common/types.glsl"
#include "gemm/operands.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

#if defined(LOOP_SPECIALIZED)
layout(constant_id = 0) const uint BOUND = 1;
#elif defined(LOOP_LITERAL)
#define BOUND LOOP_LITERAL
#else
#define BOUND p.k
#endif

#define term(i) (a_element(row, i) * b_element(i, column))

SUM product(uint row, uint column) {
    SUM sum = SUM(0);
#ifdef LOOP_UNROLLED
    for (uint i = 0; i < BOUND; i += 2) {
        sum += term(i);
        if (i + 1 < BOUND) sum += term(i + 1);
    }
#else
    for (uint i = 0; i < BOUND; ++i) sum += term(i);
#endif
    return sum;
}

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (row >= p.m || column >= p.n) return;

    const SUM sum = with_alpha_and_beta(over_parts(product(row, column), SUM), row, column);
    c[c_index(row, column)] = ACCUMULATOR(sum);
}
