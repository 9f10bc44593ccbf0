// A tensor in memory as a source for the shaders in load/.
#include "tensor/address.glsl"

#ifdef CALLBACK
#include "tensor/callback.glsl"
#else
layout(binding = 1) readonly buffer Tensor { BITS data[]; };
#endif

uint element_bits(uint matrix, uint row, uint column) {
    const uint access = matrix / PLANES;
    const Address at = address(access, row, column);
    if (at.state == CLIPPED) return kept_bits;
    if (at.state == CLAMP_VALUE) return A.clamp_value;
#ifdef CALLBACK
    Block block = Block(first_block(access) + uint64_t(at.index) * BLOCK_BYTES);
    return callback_bits(block, at.block_coords, at.coord_in_block);
#else
    return uint(data[A.element_offset + at.index]);
#endif
}
