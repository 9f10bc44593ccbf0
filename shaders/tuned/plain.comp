#version 460
// No matrix instructions: each invocation keeps PART_M x PART_N sums, spread evenly over the tile.
#include "tuned/operands.glsl"
#include "tuned/staged.glsl"
#include "tuned/widened.glsl"

const uvec2 SPACING = uvec2(TILE_M / PART_M, TILE_N / PART_N);
float sums[PART_M][PART_N];

void add_chunk(uvec2 own, uint chunk) {
    mat2x4 left[PART_M];
    UNROLLED(i, PART_M) left[i] = widened(a_staged[(own.x + i * SPACING.x) * PITCH + chunk]);
    UNROLLED(j, PART_N) {
        const mat2x4 right = widened(b_staged[(own.y + j * SPACING.y) * PITCH + chunk]);
        UNROLLED(i, PART_M) UNROLLED(e, 8)
            sums[i][j] = fma(left[i][e / 4][e % 4], right[e / 4][e % 4], sums[i][j]);
    }
}

void main() {
    const uvec2 own = uvec2(gl_LocalInvocationIndex / SPACING.y, gl_LocalInvocationIndex % SPACING.y);
    UNROLLED(i, PART_M) UNROLLED(j, PART_N) sums[i][j] = 0;
    fetch(0);
    for (uint k0 = 0; k0 < p.k; k0 += TILE_K) {
        stage();
        barrier();
        fetch(k0 + TILE_K);
        [[dont_unroll]] for (uint chunk = 0; chunk < CHUNKS; ++chunk) add_chunk(own, chunk);
        barrier();
    }
    UNROLLED(i, PART_M) UNROLLED(j, PART_N)
        c[c_index(tile_corner() + own + uvec2(i, j) * SPACING)] = sums[i][j];
}
