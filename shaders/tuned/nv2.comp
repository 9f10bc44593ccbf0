#version 460
// VK_NV_cooperative_matrix2 at workgroup scope. The driver stages the tiles, and overlaps their loads
// with the sums only within unrolled code. Nothing is clamped.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
#pragma use_vulkan_memory_model
#include "tuned/operands.glsl"

#define MatrixA coopmat<float16_t, gl_ScopeWorkgroup, TILE_M, TILE_K, gl_MatrixUseA>
#define MatrixB coopmat<float16_t, gl_ScopeWorkgroup, TILE_K, TILE_N, gl_MatrixUseB>
#define MatrixC coopmat<float, gl_ScopeWorkgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>

MatrixC sum;

tensorLayoutNV<2> slice(uvec2 dims, uint pitch, uvec2 corner, uvec2 span) {
    tensorLayoutNV<2> tensor = createTensorLayoutNV(2);
    tensor = setTensorLayoutDimensionNV(tensor, dims.x, dims.y);
    tensor = setTensorLayoutStrideNV(tensor, pitch, 1);
    return sliceTensorLayoutNV(tensor, corner.x, span.x, corner.y, span.y);
}

void add_tile(MatrixA left, uint k0) {
    const uvec2 corner = uvec2(tile_corner().y, k0), span = uvec2(TILE_N, TILE_K);
    MatrixB right;
    coopMatLoadTensorNV(right, b, p.b_offset, slice(uvec2(p.n, p.k), 8 * p.b_pitch, corner, span),
                        createTensorViewNV(2, false, 1, 0));
    sum = coopMatMulAdd(left, right, sum);
}

#ifdef QUANTIZED
#include "tuned/blocks.glsl"

const uint STEP_K = BLOCK_VALUES;

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint at = coord_in_block[1] % TILE_K;  // which is 64: one pair of sub-blocks
    const uint pair = uint(block.pairs[window / 4 + at % 32 / 2]);
    return weight_in_pair(pair, block_coords[0], window / 32 + at / 32, at / 32, at);
}

void add_step(uint k0) {
    barrier();
    stage_scales();
    barrier();
    fetch_scales(within_k(k0 + STEP_K, STEP_K));
    UNROLLED(tile, STEP_K / TILE_K) {
        window = tile * TILE_K;
        MatrixA left;
        coopMatLoadTensorNV(left, a, block_index(0, k0),
                            block_column(tile_corner().x, TILE_M, TILE_K), decode);
        add_tile(left, k0 + tile * TILE_K);
    }
}
#else
const uint STEP_K = TILE_K;

void add_step(uint k0) {
    const uvec2 corner = uvec2(tile_corner().x, k0), span = uvec2(TILE_M, TILE_K);
    MatrixA left;
    coopMatLoadTensorNV(left, a, p.a_offset, slice(uvec2(p.m, p.k), 8 * p.a_pitch, corner, span));
    add_tile(left, k0);
}
#endif

void main() {
    sum = MatrixC(0);
#ifdef QUANTIZED
    fetch_scales(0);
#endif
    // Counting turns, not columns, shows the compiler that k0 is aligned.
    for (uint turn = 0; turn < p.k / (UNROLL * STEP_K); ++turn)
        UNROLLED(step, UNROLL) add_step((turn * UNROLL + step) * STEP_K);
    coopMatStoreTensorNV(sum, c, 4 * p.c_offset,
                         slice(uvec2(p.m, p.n), 4 * p.c_pitch, tile_corner(), uvec2(TILE_M, TILE_N)));
}
