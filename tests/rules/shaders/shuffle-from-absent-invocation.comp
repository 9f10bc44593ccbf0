#version 460
// subgroup_size = 32
#extension GL_KHR_shader_subgroup_shuffle : require
#include "prelude.glsl"

void main() {
    float other = 0;
    if (l % 32 < 16) other = subgroupShuffleXor(x[i], EITHER(16, 8));  // related
    y[i] = other;  // unset-value
}
