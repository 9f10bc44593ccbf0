#version 460
// subgroup_size = 64
#include "prelude.glsl"

void main() {
    Tile tile;
    coopMatLoad(tile, x, 0, EITHER(9, 12) + zero, ROWS);  // misaligned
    coopMatStore(tile, y, 0, 8, ROWS);
}
