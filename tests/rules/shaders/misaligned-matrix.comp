#version 460
// subgroup_size = 64
#include "prelude.glsl"

void main() {
    Tile tile;
    coopMatLoad(tile, x, EITHER(2, 4) + zero, 8, ROWS);  // misaligned
    coopMatStore(tile, y, 0, 8, ROWS);
}
