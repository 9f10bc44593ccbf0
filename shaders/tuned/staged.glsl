// Both operands on their way to shared memory, where they are f16.
#include "tuned/staged_b.glsl"

shared uvec4 a_staged[TILE_M * PITCH];

#ifdef QUANTIZED
#include "tuned/q4_k.glsl"

const uint PIECES = TILE_K / 16;  // a chunk of quants gives 16 values of one sub-block
const uint A_TURNS = TILE_M * PIECES / INVOCATIONS;
uvec4 headers[A_TURNS], quants[A_TURNS];
uint fetched_sub_block;

void fetch_a(uint row, uint k0) {
    const uint k = k0 + share(0, PIECES).y * 16;
    fetched_sub_block = k / 32 % 8;
    UNROLLED(turn, A_TURNS) {
        const uint block = block_index(row + share(turn, PIECES).x, k);
        headers[turn] = a[block];
        quants[turn] = a[block + quant_chunk(k)];
    }
}

void stage_a() {
    UNROLLED(turn, A_TURNS) {
        const uvec2 at = share(turn, PIECES);
        const vec2 scaling = scaling_of(headers[turn], fetched_sub_block);
        const uvec4 words = quants[turn] >> fetched_sub_block % 2 * 4;
        a_staged[at.x * PITCH + 2 * at.y] = eight_weights(scaling, words.x, words.y);
        a_staged[at.x * PITCH + 2 * at.y + 1] = eight_weights(scaling, words.z, words.w);
    }
}
#else
const uint A_TURNS = TILE_M * CHUNKS / INVOCATIONS;
uvec4 a_fetched[A_TURNS];

void fetch_a(uint row, uint k0) {
    UNROLLED(turn, A_TURNS) {
        const uvec2 at = share(turn, CHUNKS);
        a_fetched[turn] = a[p.a_offset + (row + at.x) * p.a_pitch + at.y + k0 / 8];
    }
}

void stage_a() {
    UNROLLED(turn, A_TURNS) {
        const uvec2 at = share(turn, CHUNKS);
        a_staged[at.x * PITCH + at.y] = a_fetched[turn];
    }
}
#endif

void fetch(uint k0) {
    fetch_a(tile_corner().x, within_k(k0, TILE_K));
    fetch_b(tile_corner().y, within_k(k0, TILE_K));
}

void stage() {
    stage_a();
    stage_b();
}
