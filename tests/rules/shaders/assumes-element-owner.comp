#version 460
// subgroup_size = 32
#define SIZE 32
#include "prelude.glsl"

void main() {
    Tile tile;
    coopMatLoad(tile, x, 0, 8, ROWS);
    for (int e = 0; e < tile.length(); ++e) tile[e] += EITHER(x[l], x[0]);  // matrix-layout
    coopMatStore(tile, y, 0, 8, ROWS);
}
