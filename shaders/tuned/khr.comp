#version 460
// VK_KHR_cooperative_matrix, as a pipeline: while one step of K is multiplied, the next is read from
// shared memory, and the next tile from the buffers.
#include "tuned/operands.glsl"
#include "tuned/staged.glsl"
#include "tuned/part.glsl"

const uint STEPS = TILE_K / SHAPE_K;  // even, so the last step has the second set of operands
MatrixA lefts[2][DOWN];
MatrixB rights[2][ACROSS];

// The columns of the last step that overlap with staging. Decoding leaves room for fewer.
#ifdef QUANTIZED
const uint EARLY = ACROSS / 2;
#else
const uint EARLY = ACROSS;
#endif

void load(uint step) {
    UNROLLED(i, DOWN) coopMatLoad(lefts[step % 2][i], a_staged,
                                  place(i, 0).x * PITCH + step * SHAPE_K / 8, PITCH, ROW_MAJOR);
    UNROLLED(j, ACROSS) rights[step % 2][j] = load_b(j, step * SHAPE_K);
}

void add_column(uint set, uint j) {
    UNROLLED(i, DOWN) sums[i][j] = coopMatMulAdd(lefts[set][i], rights[set][j], sums[i][j]);
}

void main() {
    UNROLLED(i, DOWN) UNROLLED(j, ACROSS) sums[i][j] = MatrixC(0);
    fetch(0);
    stage();
    fetch(TILE_K);
    barrier();
    load(0);
    for (uint k0 = 0; k0 < p.k; k0 += TILE_K) {
        UNROLLED(step, STEPS - 1) {
            load(step + 1);
            UNROLLED(j, ACROSS) add_column(step % 2, j);
        }
        barrier();
        stage();
        fetch(k0 + 2 * TILE_K);
        UNROLLED(j, EARLY) add_column(1, j);
        barrier();
        load(0);
        UNROLLED(j, ACROSS - EARLY) add_column(1, EARLY + j);
    }
    UNROLLED(i, DOWN) UNROLLED(j, ACROSS) store_c(sums[i][j], i, j);
}
