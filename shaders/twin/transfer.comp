#version 460
// A load or store of an M x N matrix, one checked element at a time.
#include "twin/team.glsl"

// From BROKEN_RULE on, these are the violations of harness/twin/record.py.
const uint LIVE = 0, CLAMPED = 1, CLIPPED = 2;
const uint BROKEN_RULE = 3, OUT_OF_RANGE = 4, OUTSIDE = 5, STORED_TWICE = 6;

#ifdef STORE
const bool IS_STORE = true;
#else
const bool IS_STORE = false;
#endif

#ifdef RANK
#include "twin/tensor.glsl"
#else
#include "twin/strided.glsl"
#endif

#ifdef DECODE
uint hook_decode(const in uint64_t block, const in uint block_coords[RANK],
                 const in uint coord_in_block[RANK]) {
    return 0;
}
#else
#include "twin/memory.glsl"
#endif

#ifndef TURNS
#define TURNS 1
#endif

// `where` is a byte offset into the binding or the shared array, or else a device address.
uint[LENGTH(M * N)] transfer(const in uint given[LENGTH(M * N)], const in uint64_t where,
                             const in Addressing addressing, const in uint site) {
    uint binding = BUFFERS, size;
    uint64_t base = 0, start = where;
#if defined(SHARED_BYTES)
    size = SHARED_BYTES;
#elif defined(BINDING)
    binding = BINDING, base = twin_address[BINDING], size = twin_size[BINDING];
#else
    find_buffer(where, binding, base, size);
    start -= base;
#endif
    if (IS_STORE) meet();  // others may still have to load what this overwrites
    ++twin_step;

    uint own[LENGTH(M * N)] = given;
    const bool may_run = start % ALIGNMENT == 0 && is_legal(addressing);
    uint violation = may_run ? LIVE : BROKEN_RULE, bad_element = 0;
    uint64_t bad_offset = start;
    if (may_run) EACH(visit, TURNS * LENGTH(M * N)) {
        const uint i = visit % LENGTH(M * N), turn = visit / LENGTH(M * N);
        if (TURNS > 1 && i == 0) meet();
        const uint element = element_of(i, M * N, USE);
        const Address at = address(addressing, element);
        const uint64_t offset = start + at.bytes;
        const bool fits = offset < size && offset + UNIT <= size;
        uint state = at.state;
#ifdef DECODE
        // A decode function need not use its pointer, so only a read through it counts.
        twin_wild_start = base + offset;
        twin_wild_bytes = fits ? 0 : UNIT;
        twin_wild_was_read = false;
        const uint earlier = twin_site;
        if (state == LIVE) own[i] = hook_decode(base + offset, at.block_coords, at.coord_in_block);
        if (twin_site != earlier) twin_element = element;
        if (twin_wild_was_read) state = OUTSIDE;
#else
        if (state == LIVE && !fits) state = OUTSIDE;
#ifdef STORE
        const bool is_due = uint(offset) / UNIT % TURNS == turn && is_own(i, M * N) && STORES;
        if (state == LIVE && is_due) write(base + offset, own[i]);
#else
        if (state == LIVE) own[i] = read(base + offset);
#endif
#endif
#ifdef RANK
        if (state == CLAMPED) own[i] = addressing.tensor.clamp_value;
#endif
        if (state > BROKEN_RULE && violation == LIVE)
            violation = state, bad_element = element, bad_offset = offset;
    }
    twin_wild_bytes = 0;
    if (keep(violation != LIVE, site, bad_element, bad_offset, violation << 16 | binding))
        keep_operands(addressing);
    return own;
}

void main() {
    uint given[LENGTH(M * N)];
    Addressing addressing;
    transfer(given, 0, addressing, 0);
}
