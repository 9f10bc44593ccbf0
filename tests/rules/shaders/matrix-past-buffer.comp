#version 460
// subgroup_size = 64
#include "prelude.glsl"

void main() {
    Tile tile;
    coopMatLoad(tile, x, EITHER(200, 192) + zero, 8, ROWS);  // out-of-bounds
    coopMatStore(tile, y, 0, 8, ROWS);
}
