#version 460
// VK_KHR_cooperative_matrix: one subgroup per output tile. Its loads and stores cannot clamp and
// need 16-byte pitches, so partial tiles and other pitches pass through shared memory.
// With QUANTIZED, A's tiles come from coopMatPerElementNV and addresses computed by hand.
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "gemm/operands.glsl"

#define MatrixA coopmat<ELEMENT, gl_ScopeSubgroup, TILE_M, TILE_K, gl_MatrixUseA>
#define MatrixB coopmat<ELEMENT, gl_ScopeSubgroup, TILE_K, TILE_N, gl_MatrixUseB>
#define MatrixC coopmat<ACCUMULATOR, gl_ScopeSubgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define FOR_OWN_SHARE(i, count) \
    for (uint i = gl_LocalInvocationIndex; i < (count); i += gl_WorkGroupSize.x)

// Sixteen elements of any type are a multiple of 16 bytes.
bool aligned(uint pitch) { return pitch % 16 == 0; }

#ifdef QUANTIZED
#extension GL_NV_cooperative_matrix2 : require

ELEMENT a_at(const in uint r, const in uint s, const in ELEMENT old, const in uint row,
             const in uint k0) {
    return ELEMENT(a_or_zero(row + r, k0 + s));
}

MatrixA load_a(uint row, uint k0) {
    MatrixA tile = MatrixA(0);
    coopMatPerElementNV(tile, tile, a_at, row, k0);
    return tile;
}
#else
shared ELEMENT a_stage[TILE_M * TILE_K];

MatrixA load_a(uint row, uint k0) {
    MatrixA tile;
    if (aligned(p.a_pitch) && row + TILE_M <= p.m && k0 + TILE_K <= p.k) {
        coopMatLoad(tile, a, p.a_offset + row * p.a_pitch + k0, p.a_pitch, ROW_MAJOR);
    } else {
        FOR_OWN_SHARE(i, TILE_M * TILE_K)
            a_stage[i] = ELEMENT(a_or_zero(row + i / TILE_K, k0 + i % TILE_K));
        barrier();
        coopMatLoad(tile, a_stage, 0, TILE_K, ROW_MAJOR);
        barrier();
    }
    return tile;
}
#endif

shared ELEMENT b_stage[TILE_K * TILE_N];

MatrixB load_b(uint k0, uint column) {
    MatrixB tile;
    if (aligned(p.b_pitch) && k0 + TILE_K <= p.k && column + TILE_N <= p.n) {
        coopMatLoad(tile, b, p.b_offset + k0 * p.b_pitch + column, p.b_pitch, ROW_MAJOR);
    } else {
        FOR_OWN_SHARE(i, TILE_K * TILE_N)
            b_stage[i] = ELEMENT(b_or_zero(k0 + i / TILE_N, column + i % TILE_N));
        barrier();
        coopMatLoad(tile, b_stage, 0, TILE_N, ROW_MAJOR);
        barrier();
    }
    return tile;
}

shared ACCUMULATOR c_stage[TILE_M * TILE_N];

void store_c(MatrixC tile, uint row, uint column) {
    if (aligned(p.c_pitch) && row + TILE_M <= p.m && column + TILE_N <= p.n) {
        coopMatStore(tile, c, c_index(row, column), p.c_pitch, ROW_MAJOR);
    } else {
        coopMatStore(tile, c_stage, 0, TILE_N, ROW_MAJOR);
        barrier();
        FOR_OWN_SHARE(i, TILE_M * TILE_N) {
            const uint r = row + i / TILE_N, s = column + i % TILE_N;
            if (r < p.m && s < p.n) c[c_index(r, s)] = c_stage[i];
        }
    }
}

void main() {
    const uint row = gl_WorkGroupID.y * TILE_M, column = gl_WorkGroupID.x * TILE_N;
    MatrixC sum = MatrixC(0);
    for (uint k0 = 0; k0 < p.k; k0 += TILE_K)
        sum = coopMatMulAdd(load_a(row, k0), load_b(k0, column), sum);
    store_c(sum, row, column);
}
