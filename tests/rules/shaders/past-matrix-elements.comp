#version 460
// subgroup_size = 32
#include "prelude.glsl"

void main() {
    Tile tile = Tile(1);
    y[i] = tile[tile.length() - EITHER(0, 1) + zero];  // out-of-bounds
}
