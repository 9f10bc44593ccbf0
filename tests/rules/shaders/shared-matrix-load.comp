#version 460
// subgroup_size = 64
#include "prelude.glsl"

shared float s[64];
void main() {
    Tile tile;
    s[l] = x[i];  // related
    EITHER(, barrier());
    coopMatLoad(tile, s, 0, 8, ROWS);  // shared-race
    coopMatStore(tile, y, 0, 8, ROWS);
}
