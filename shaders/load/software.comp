#version 460
// The software path of a load: one invocation per element, moving bits and no floats.
#include "common/types.glsl"
#include "source"  // tensor/source.glsl or decode/source.glsl, chosen by the host

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = OUTPUT_BINDING) buffer Output { BITS result[]; };

void main() {
    const uint matrix = gl_WorkGroupID.z;
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    if (in_output(row, column))
        result[output_index(matrix, row, column)] = BITS(element_bits(matrix, row, column));
}
