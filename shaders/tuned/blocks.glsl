// What the Q4_K callbacks share: the layout, and the scales of one block of each of the tile's rows,
// unpacked once into shared memory.
#extension GL_EXT_buffer_reference : require
#extension GL_NV_cooperative_matrix2 : require
#include "tuned/q4_k.glsl"

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Block {
    uvec4 header;
    uint16_t pairs[64];
};

// The column of the block at which the next load starts. In a slice's offset it would reach the
// callback inside a sum, which the compiler does not take apart; here it is a constant.
uint window;

// One block of each of these rows. The load's element offset says which.
tensorLayoutNV<2> block_column(uint row, uint rows, uint columns) {
    tensorLayoutNV<2> tensor = createTensorLayoutNV(2);
    tensor = setTensorLayoutBlockSizeNV(tensor, 1, BLOCK_VALUES);
    tensor = setTensorLayoutDimensionNV(tensor, p.m, BLOCK_VALUES);
    tensor = setTensorLayoutStrideNV(tensor, p.a_pitch / BLOCK_CHUNKS, 1);
    return sliceTensorLayoutNV(tensor, row, rows, 0, columns);
}

const uint SUB_BLOCKS_EACH = 8 * TILE_M / INVOCATIONS;
shared vec2 scalings[8 * TILE_M];
uvec4 fetched_header;

void fetch_scales(uint k0) {
    fetched_header = a[block_index(tile_corner().x + gl_LocalInvocationIndex % TILE_M, k0)];
}

void stage_scales() {
    UNROLLED(turn, SUB_BLOCKS_EACH) {
        const uint sub_block = gl_LocalInvocationIndex / TILE_M * SUB_BLOCKS_EACH + turn;
        const vec2 for_nibble = vec2(sub_block % 2 == 0 ? 1 : 1.0 / 16, 1);
        scalings[sub_block * TILE_M + gl_LocalInvocationIndex % TILE_M] =
            scaling_of(fetched_header, sub_block) * for_nibble;
    }
}

// `pair` has the bytes of an even column and the next. The quant is masked, and never shifted.
float16_t weight_in_pair(uint pair, uint row, uint sub_block, uint nibble, uint column) {
    const vec2 scaling = scalings[sub_block * TILE_M + row % TILE_M];
    const float quant = float(pair & 15 << nibble * 4 << column % 2 * 8);
    return float16_t(fma(quant, column % 2 == 0 ? scaling.x : scaling.x / 256, scaling.y));
}
