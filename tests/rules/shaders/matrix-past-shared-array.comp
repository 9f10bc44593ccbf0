#version 460
// subgroup_size = 64
#pragma use_vulkan_memory_model
#include "prelude.glsl"

shared float s[64], after[64];
void main() {
    y[i] = x[i];
    coopMatStore(Tile(1), s, 0, EITHER(12, 8) + zero, ROWS);  // out-of-bounds
}
