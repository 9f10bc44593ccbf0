#version 460
// One invocation per element of the result.
#include "ops/operands.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

#define element(buffer, row, column) buffer[in_start + (row) * p.in_pitch + (column)]

RESULT computed(uint row, uint column) {
#if defined(REDUCE)
    // The mask's bits: 1 joins the elements of a row, 2 those of a column, 4 those of a 2x2 block.
    const uvec2 size = REDUCE == 4 ? uvec2(2) : uvec2((REDUCE & 2) != 0 ? p.rows : 1, (REDUCE & 1) != 0 ? p.columns : 1);
    const uvec2 corner = REDUCE == 4 ? 2 * uvec2(row, column) : uvec2((REDUCE & 2) != 0 ? 0 : row, (REDUCE & 1) != 0 ? 0 : column);
    ELEMENT all = element(first, corner.x, corner.y);
    for (uint i = 1; i < size.x * size.y; ++i)
        all = combine(all, element(first, corner.x + i / size.y, corner.y + i % size.y));
    return all;
#elif defined(PER_ELEMENT)
    return mixed(row, column, element(first, row, column), element(second, row, column), p.scalar);
#elif defined(TRANSPOSE)
    return element(first, column, row);
#else
    return RESULT(element(first, row, column));
#endif
}

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (row < p.result_rows && column < p.result_columns)
        result[out_start + row * p.out_pitch + column] = computed(row, column);
}
