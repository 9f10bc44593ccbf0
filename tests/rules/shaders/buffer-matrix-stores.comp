#version 460
// subgroup_size = 32
#pragma use_vulkan_memory_model
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    coopMatStore(Tile(gl_SubgroupID), z, gl_SubgroupID * EITHER(32, 64), 8, ROWS);  // buffer-race
}
