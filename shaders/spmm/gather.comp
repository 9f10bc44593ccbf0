#version 460
// One invocation per output element looks through all the entries.
#include "spmm/operands.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (row >= p.m || column >= p.n) return;

    float sum = 0;
    for (uint entry = 0; entry < p.entries; ++entry)
        if (row_of(entry) == row && is_inside(entry)) sum += term(entry, column);
    c_at(row, column) = sum;
}
