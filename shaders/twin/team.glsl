// A matrix is spread over the LANES invocations of a team, as an array of 32-bit words in each.
// Teams trade elements through a buffer, which leaves all shared memory to the author.
#extension GL_KHR_shader_subgroup_basic : require
#include "twin/state.glsl"

layout(binding = BUFFERS + 1) workgroupcoherent buffer Scratch { uint words[]; } twin_scratch;

#ifdef BY_SUBGROUP
// An emulated subgroup is COPIES real ones. Each holds the whole matrix, and the first stores it.
#define LANE gl_SubgroupInvocationID
#define TEAM (1 + gl_SubgroupID)
#define STORES (gl_SubgroupID % COPIES == 0)
#define SCOPE gl_ScopeSubgroup
#else
#define LANE gl_LocalInvocationIndex
#define TEAM 0
#define STORES true
#define SCOPE gl_ScopeWorkgroup
#endif

#define LENGTH(count) (((count) + LANES - 1) / LANES)
#define EACH(i, count) [[dont_unroll]] for (uint i = 0; i < (count); ++i)

// Spare places in the arrays repeat other elements, and are never stored.
bool is_own(const in uint i, const in uint count) { return i * LANES + LANE < count; }

// Elements are numbered row by row. OTHERWISE makes other choices wherever a driver has one.
uint element_of(const in uint i, const in uint count, const in uint use) {
#ifdef OTHERWISE
    return count - 1 - (i * LANES + LANE + 3 * use) % count;
#else
    return (i * LANES + LANE) % count;
#endif
}

uint scratch_start() {
    const uvec3 id = gl_WorkGroupID, count = gl_NumWorkGroups;
    return (((id.z * count.y + id.y) * count.x + id.x) * TEAMS + TEAM) * twin_record.scratch_words;
}

void meet() { controlBarrier(SCOPE, SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease); }

#define PUBLISH(given, count, use, at)                                                  \
    {                                                                                   \
        uint copy[LENGTH(count)] = given;                                               \
        EACH(i, LENGTH(count))                                                          \
            if (is_own(i, count)) twin_scratch.words[at + element_of(i, count, use)] = copy[i]; \
    }
