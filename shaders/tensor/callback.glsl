// A decode function whose result depends on everything that it is given.
#extension GL_EXT_buffer_reference : require

layout(buffer_reference, std430, buffer_reference_align = BLOCK_ALIGNMENT) readonly buffer Block {
    uint16_t words[BLOCK_BYTES / 2];
};

uint64_t first_block(uint access) {
    return pack64(uvec2(data_address_low, data_address_high)) + 2 * accesses[access].element_offset;
}

uint callback_bits(Block block, uint block_coords[RANK], uint coord_in_block[RANK]) {
#ifdef PROBE
    // Reports one argument for each plane, and reads nothing through the pointer.
    const uint plane = gl_WorkGroupID.z % PLANES;
    const uint64_t bytes = uint64_t(block) - first_block(gl_WorkGroupID.z / PLANES);
    const uint64_t index = bytes / BLOCK_BYTES;
    uint seen = bytes % BLOCK_BYTES == 0 && index >> 32 == 0 ? uint(index) : 0xFFFFFFFFu;
    for (uint axis = 0; axis < RANK; ++axis) {
        if (plane == axis) seen = block_coords[axis];
        if (plane == RANK + axis) seen = coord_in_block[axis];
    }
    return seen;
#else
    uint hash = uint(block.words[coord_in_block[RANK - 1] % (BLOCK_BYTES / 2)]);
    for (uint axis = 0; axis < RANK; ++axis)
        hash = (hash * 31 + block_coords[axis]) * 37 + coord_in_block[axis];
    return VALUE_BASE | hash & VALUE_MASK;
#endif
}
