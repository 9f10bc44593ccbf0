#version 460
// subgroup_size = 64
#pragma use_vulkan_memory_model
#include "prelude.glsl"

shared float s[64];
void main() {
    coopMatStore(Tile(1), s, 0, 8, ROWS);  // related
    EITHER(, barrier());
    y[i] = s[l];  // shared-race
}
