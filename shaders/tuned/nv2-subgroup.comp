#version 460
// Q4_K through a decode callback at subgroup scope, so that the weights go straight into registers.
// The callback reads a copy of its block in shared memory, fetched a block ahead. Two subgroups share
// each part of the tile: one takes the first 16 columns of every sub-block, and one the rest.
#include "tuned/operands.glsl"
#include "tuned/staged_b.glsl"
#include "tuned/part.glsl"
#include "tuned/blocks.glsl"

const uint PARTS = PARTS_DOWN * PARTS_ACROSS;
const uint QUANT_TURNS = 8 * TILE_M / INVOCATIONS, QUANT_PITCH = 9;
shared uvec4 quants_staged[TILE_M * QUANT_PITCH];
shared float handed_over[PARTS * SHAPE_M * SHAPE_N];
uvec4 quants_fetched[QUANT_TURNS];
uint own_half;

void fetch_blocks(uint k0) {
    fetch_scales(k0);
    UNROLLED(turn, QUANT_TURNS) {
        const uvec2 at = share(turn, 8);
        quants_fetched[turn] = a[block_index(tile_corner().x + at.x, k0) + 1 + at.y];
    }
}

void stage_blocks() {
    stage_scales();
    UNROLLED(turn, QUANT_TURNS) {
        const uvec2 at = share(turn, 8);
        quants_staged[at.x * QUANT_PITCH + at.y] = quants_fetched[turn];
    }
}

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint row = block_coords[0], at = coord_in_block[1] % SHAPE_K;  // which is 16
    const uint word = quants_staged[row % TILE_M * QUANT_PITCH + own_half + window / 64 * 2][at / 4];
    return weight_in_pair(word >> (at & 2) * 8, row, window / 32, window / 32 % 2, at);
}

void add_sub_block(uint block_k, uint tile_k, uint within_tile) {
    window = tile_k + within_tile;
    MatrixA left[DOWN];
    UNROLLED(i, DOWN) {
        const uint row = tile_corner().x + place(i, 0).x;
        coopMatLoadTensorNV(left[i], a, block_index(0, block_k), block_column(row, SHAPE_M, SHAPE_K),
                            decode);
    }
    UNROLLED(j, ACROSS) {
        const MatrixB right = load_b(j, within_tile + own_half * SHAPE_K);
        UNROLLED(i, DOWN) sums[i][j] = coopMatMulAdd(left[i], right, sums[i][j]);
    }
}

void main() {
    own_half = gl_SubgroupID / PARTS % 2;
    UNROLLED(i, DOWN) UNROLLED(j, ACROSS) sums[i][j] = MatrixC(0);
    fetch_b(tile_corner().y, 0);
    fetch_blocks(0);
    [[dont_unroll]] for (uint block = 0; block < p.k / BLOCK_VALUES; ++block) {
        const uint k0 = block * BLOCK_VALUES;
        barrier();
        stage_blocks();
        fetch_blocks(within_k(k0 + BLOCK_VALUES, BLOCK_VALUES));
        UNROLLED(tile, BLOCK_VALUES / TILE_K) {
            stage_b();
            barrier();
            fetch_b(tile_corner().y, within_k(k0 + (tile + 1) * TILE_K, TILE_K));
            UNROLLED(sub_block, TILE_K / 32) add_sub_block(k0, tile * TILE_K, sub_block * 32);
            if (tile + 1 < BLOCK_VALUES / TILE_K) barrier();
        }
    }

    const uint slot = gl_SubgroupID % PARTS * SHAPE_M * SHAPE_N;
    UNROLLED(i, DOWN) UNROLLED(j, ACROSS) {
        barrier();
        if (own_half == 1) coopMatStore(sums[i][j], handed_over, slot, SHAPE_N, ROW_MAJOR);
        barrier();
        MatrixC other;
        coopMatLoad(other, handed_over, slot, SHAPE_N, ROW_MAJOR);
        if (own_half == 0) store_c(sums[i][j] + other, i, j);
    }
}
