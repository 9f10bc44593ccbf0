#version 460
// Reverses each row of 64 values, one subgroup to a row. Every EVERY-th row goes through shared
// memory, so with more than 1 only some subgroups meet the barrier. That is legal.
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
shared float stage[ROWS * 64];

#define FOR_OWN_SHARE(i, row) \
    for (uint i = row * 64 + gl_SubgroupInvocationID; i < row * 64 + 64; i += gl_SubgroupSize)

void main() {
    for (uint row = gl_SubgroupID; row < ROWS; row += gl_NumSubgroups)
        if ((row + 1) % EVERY == 0) {
            FOR_OWN_SHARE(i, row) stage[i] = x[i];
            subgroupBarrier();
            FOR_OWN_SHARE(i, row) y[i] = stage[i ^ 63];
        } else
            FOR_OWN_SHARE(i, row) y[i] = x[i ^ 63];
}
