#version 460
// subgroup_size = 64
#pragma use_vulkan_memory_model
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    coopMatStore(Tile(1), z, 0, 8 + 8 * (EITHER(l % 2, 1)), ROWS);  // nonuniform-operand
}
