#version 460
// subgroup_size = 64
#include "prelude.glsl"

void main() {
    Tile sum;  // related
    EITHER(, sum = Tile(0));
    sum += Tile(1);
    coopMatStore(sum, y, 0, 8, ROWS);  // unset-value
}
