#version 460
// One invocation per output column adds each entry to its row, so it needs no atomics.
#include "spmm/operands.glsl"

layout(local_size_x = 8) in;

void main() {
    const uint column = gl_GlobalInvocationID.x;
    if (column >= p.n) return;

    for (uint row = 0; row < p.m; ++row) c_at(row, column) = 0;
    for (uint entry = 0; entry < p.entries; ++entry)
        if (is_inside(entry)) c_at(row_of(entry), column) += term(entry, column);
}
