#version 460
// subgroup_size = 64
#include "prelude.glsl"

void main() {
    Tile tile;
    coopMatLoad(tile, x, EITHER(l / 32, 0) * 64, 8, ROWS);  // nonuniform-operand
    coopMatStore(tile, y, 0, 8, ROWS);
}
