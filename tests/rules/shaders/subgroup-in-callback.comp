#version 460
#extension GL_NV_cooperative_matrix2 : require
#include "prelude.glsl"

float each(const in uint row, const in uint column, const in float value) {
    return EITHER(subgroupMax(value), abs(value));  // tangled-callback
}
void main() {
    WideTile tile = WideTile(1);
    coopMatPerElementNV(tile, tile, each);
    coopMatStore(tile, y, 0, 8, ROWS);
}
