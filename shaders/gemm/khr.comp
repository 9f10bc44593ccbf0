#version 460
// VK_KHR_cooperative_matrix: one subgroup per output tile. Its loads and stores cannot clamp and
// need aligned lines of neighbouring elements, so all other tiles pass through shared memory.
// With QUANTIZED, A's tiles come from coopMatPerElementNV and addresses computed by hand.
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "gemm/operands.glsl"
#define SCOPE gl_ScopeSubgroup
#include "gemm/tiles.glsl"

#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

// Lines may overlap, or all be the same one.
bool in_place(MatrixStorage s, uvec2 corner, uvec2 tile, uvec2 whole, uint bytes) {
    const uint unit = min(16, bytes * (s.by_columns ? tile.x : tile.y));
    const uint first = position_in(s, corner.x, corner.y);
    return all(lessThanEqual(corner + tile, whole)) && s.step == 1 &&
           first * bytes % unit == 0 && s.pitch * bytes % unit == 0;
}

#ifdef QUANTIZED
#include "common/operations.glsl"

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
    const MatrixStorage s = storage_of(a);
    MatrixA tile;
    if (A_STAGED == 0 && in_place(s, uvec2(row, k0), uvec2(TILE_M, TILE_K), uvec2(p.m, p.k), ELEMENT_BYTES)) {
        if (s.by_columns) coopMatLoad(tile, a, position_in(s, row, k0), p.a_pitch, COLUMN_MAJOR);
        else coopMatLoad(tile, a, s.start + row * p.a_pitch + k0, p.a_pitch, ROW_MAJOR);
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

shared B_ELEMENT b_stage[TILE_K * TILE_N];

MatrixB load_b(uint k0, uint column) {
    const MatrixStorage s = storage_of(b);
    MatrixB tile;
    if (B_STAGED == 0 && in_place(s, uvec2(k0, column), uvec2(TILE_K, TILE_N), uvec2(p.k, p.n), ELEMENT_BYTES)) {
        if (s.by_columns) coopMatLoad(tile, b, position_in(s, k0, column), p.b_pitch, COLUMN_MAJOR);
        else coopMatLoad(tile, b, s.start + k0 * p.b_pitch + column, p.b_pitch, ROW_MAJOR);
    } else {
        FOR_OWN_SHARE(i, TILE_K * TILE_N)
            b_stage[i] = B_ELEMENT(b_or_zero(k0 + i / TILE_N, column + i % TILE_N));
        barrier();
        coopMatLoad(tile, b_stage, 0, TILE_N, ROW_MAJOR);
        barrier();
    }
    return tile;
}

shared ACCUMULATOR c_stage[TILE_M * TILE_N];

// A store, unlike a load, needs a pitch above 0.
bool c_in_place(uint row, uint column) {
    return C_STAGED == 0 && p.c_pitch > 0 &&
           in_place(storage_of(c), uvec2(row, column), uvec2(TILE_M, TILE_N), uvec2(p.m, p.n), ACCUMULATOR_BYTES);
}

MatrixC load_c(uint row, uint column) {
    MatrixC tile;
    if (c_in_place(row, column)) {
        if (storage_of(c).by_columns) coopMatLoad(tile, c, c_index(row, column), p.c_pitch, COLUMN_MAJOR);
        else coopMatLoad(tile, c, c_index(row, column), p.c_pitch, ROW_MAJOR);
    } else {
        FOR_OWN_SHARE(i, TILE_M * TILE_N)
            c_stage[i] = ACCUMULATOR(c_or_zero(row + i / TILE_N, column + i % TILE_N));
        barrier();
        coopMatLoad(tile, c_stage, 0, TILE_N, ROW_MAJOR);
        barrier();
    }
    return tile;
}

void store_c(MatrixC tile, uint row, uint column) {
    if (c_in_place(row, column)) {
        if (storage_of(c).by_columns) coopMatStore(tile, c, c_index(row, column), p.c_pitch, COLUMN_MAJOR);
        else coopMatStore(tile, c, c_index(row, column), p.c_pitch, ROW_MAJOR);
    } else {
        coopMatStore(tile, c_stage, 0, TILE_N, ROW_MAJOR);
        barrier();
        FOR_OWN_SHARE(i, TILE_M * TILE_N) {
            const uint r = row + i / TILE_N, s = column + i % TILE_N;
            if (r < p.m && s < p.n) c[c_index(r, s)] = c_stage[i];
        }
    }
}

MatrixC product(uint row, uint column) {
    MatrixC sum = first_sum(row, column);
    for (uint k0 = 0; k0 < p.k; k0 += TILE_K)
        sum = multiply_add(load_a(row, k0), load_b(k0, column), sum);
    return sum;
}

void main() {
    const uint row = gl_WorkGroupID.y * TILE_M, column = gl_WorkGroupID.x * TILE_N;
    MatrixC sum = over_parts(product(row, column), ACCUMULATOR);
    apply_alpha_and_beta(sum, row, column);
    store_c(sum, row, column);
}
