#version 460
// Watches shared memory for reads that no barrier orders after a write. Each cell has two words
// at the end of the scratch buffer: who wrote it last and when, and likewise who read it.
#include "twin/state.glsl"

layout(binding = BUFFERS + 1) workgroupcoherent buffer Scratch { uint words[]; } twin_scratch;

const uint SEVERAL = 0xFFF;  // as the invocation, for a matrix or for more than one reader
uint twin_epoch = 0;  // counts workgroup barriers from bit 8, and subgroup barriers below

void passed_barrier(const in uint is_workgroup) {
    twin_epoch = is_workgroup != 0 ? (twin_epoch | 0xFF) + 1 : twin_epoch + uint((twin_epoch & 0xFF) < 0xFF);
}

bool is_unordered(const in uint stamp, const in uint other) {
    const bool is_same_time = other != 0 && other >> 12 == stamp >> 12;
    return is_same_time && (other != stamp || (stamp & SEVERAL) == SEVERAL);
}

// The access is 0 for a read, 1 for a write and 2 for an atomic.
void touch(const in uint first, const in uint cells, const in uint access, const in uint by_team,
           const in uint site) {
    const uvec3 id = gl_WorkGroupID, count = gl_NumWorkGroups;
    const uint group = (id.z * count.y + id.y) * count.x + id.x;
    const uint start = twin_scratch.words.length() - 2 * CELLS * (group + 1);
    const uint stamp = twin_epoch << 12 | (by_team != 0 ? SEVERAL : gl_LocalInvocationIndex + 1);
    for (uint i = 0; i < cells; ++i) {
        const uint written = start + 2 * (first + i), read = written + 1;
        if (access == 0) {
            if (is_unordered(stamp, atomicExchange(twin_scratch.words[read], stamp)))
                atomicOr(twin_scratch.words[read], SEVERAL);
            const uint writer = atomicOr(twin_scratch.words[written], 0);
            keep(writer == 0 || is_unordered(stamp, writer), site, 0, 0, 0);
        } else {
            atomicExchange(twin_scratch.words[written], access == 1 ? stamp : ~0u);
            keep(access == 1 && is_unordered(stamp, atomicOr(twin_scratch.words[read], 0)), site, 0, 1, 0);
        }
    }
}

void main() {
    passed_barrier(0);
    touch(0, 0, 0, 0, 0);
}
