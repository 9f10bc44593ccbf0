#version 460
// Writes down what the author's index function returns, before any shader follows it into memory.
#include "index_file"

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) writeonly buffer Seen { uint seen[]; };
layout(push_constant) uniform Push { uint rows, columns, offset; } probe;

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (row < probe.rows && column < probe.columns)
        seen[probe.offset + row * probe.columns + column] = index(row, column, probe.rows, probe.columns);
}
