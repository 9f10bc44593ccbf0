#version 460
// subgroup_size = 32
#pragma use_vulkan_memory_model
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    if (l < EITHER(16, 32)) {
        coopMatStore(Tile(1), z, 0, 8, ROWS);  // divergent-matrix
    }
}
