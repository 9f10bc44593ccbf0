// A tile on its way to shared memory: `fetch` starts the loads into registers, and `stage`, a whole
// tile of sums later, stores them.
const uint CHUNKS = TILE_K / 8;
const uint PITCH = CHUNKS + 1;  // odd, so that eight lines lie in different banks

// The line, and the piece of it, that this invocation copies in this turn.
uvec2 share(uint turn, uint pieces) {
    const uint lines = INVOCATIONS / pieces, together = max(1, 8 / pieces);
    const uint line = gl_LocalInvocationIndex / pieces;
    // Eight neighbours that store several short lines take those whose banks do not overlap.
    const uint apart = line / 8 * 8 + line % together * pieces + line % 8 / together;
    const uint own = pieces < 8 && lines % 8 == 0 ? apart : line;
    return uvec2(own + turn * lines, gl_LocalInvocationIndex % pieces);
}

const uint B_TURNS = TILE_N * CHUNKS / INVOCATIONS;
shared uvec4 b_staged[TILE_N * PITCH];
uvec4 b_fetched[B_TURNS];

void fetch_b(uint column, uint k0) {
    UNROLLED(turn, B_TURNS) {
        const uvec2 at = share(turn, CHUNKS);
        b_fetched[turn] = b[p.b_offset + (column + at.x) * p.b_pitch + at.y + k0 / 8];
    }
}

void stage_b() {
    UNROLLED(turn, B_TURNS) {
        const uvec2 at = share(turn, CHUNKS);
        b_staged[at.x * PITCH + at.y] = b_fetched[turn];
    }
}
