// A tensor in memory as a source for the shaders in load/.
#include "tensor/address.glsl"

layout(binding = 1) readonly buffer Tensor { BITS data[]; };

uint element_bits(uint matrix, uint row, uint column) {
    uint index;
    const uint state = address(matrix, row, column, index);
    if (state == CLIPPED) return kept_bits;
    if (state == CLAMP_VALUE) return A.clamp_value;
    return uint(data[A.element_offset + index]);
}
