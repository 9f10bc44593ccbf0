#version 460
// The software path of a tensor store: one invocation per element.
#include "common/types.glsl"
#include "tensor/address.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 1) readonly buffer Source { BITS source[]; };
layout(binding = OUTPUT_BINDING) buffer Tensor { BITS data[]; };

void main() {
    const uint access = gl_WorkGroupID.z;
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (!in_output(row, column)) return;
    const Address at = address(access, row, column);
    if (at.state == READ)
        data[A.element_offset + at.index] = source[matrix_offset + row * matrix_pitch + column];
}
