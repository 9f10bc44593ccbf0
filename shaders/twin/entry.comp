#version 460
// The twin's entry point: it runs the author's, and then reports the first violation.
#include "twin/state.glsl"

// The host replaces each hook with a function of its own.
void hook_run() {}
uint[2 * BUFFERS + 2] hook_addresses() {
    uint words[2 * BUFFERS + 2];
    return words;
}

// Keys order violations by workgroup, time and element. Only one that beats all so far takes a slot.
void report() {
    const uvec3 id = gl_WorkGroupID, count = gl_NumWorkGroups;
    const uint group = (id.z * count.y + id.y) * count.x + id.x;
    const uint key = min(group, 1023) << 22 | min(twin_site_step, 63) << 16 | min(twin_element, 65535);
    if (key > atomicMin(twin_record.least_key, key)) return;
    const uint slot = atomicAdd(twin_record.count, 1);
    if (slot >= SLOTS) return;

    uint words[8] = {group, twin_site_step, twin_element, gl_LocalInvocationIndex, twin_site,
                      uint(twin_value), uint(twin_value >> 32), twin_limit};
    [[dont_unroll]] for (uint i = 0; i < 8 + OPERAND_WORDS; ++i)
        twin_record.slots[slot * (8 + OPERAND_WORDS) + i] = i < 8 ? words[i] : twin_operands[i - 8];
}

void entry() {
    uint words[] = hook_addresses();
    [[unroll]] for (uint i = 0; i <= BUFFERS; ++i)
        twin_address[i] = pack64(uvec2(words[2 * i], words[2 * i + 1]));
    [[unroll]] for (uint i = 0; i < BUFFERS; ++i) twin_size[i] = twin_record.sizes[i];
    twin_site = twin_step = 0;
    twin_wild_start = twin_wild_bytes = 0;

    hook_run();
    if (twin_site != 0) report();

    // An old lavapipe ends all loops early once they have used up a budget, and then this one too.
    uint rounds = 0;
    [[dont_unroll]] while (rounds < twin_record.two) ++rounds;
    if (rounds != twin_record.two) atomicOr(twin_record.was_cut_short, 1);
}

void main() { entry(); }
