#version 460
#include "prelude.glsl"

void main() {
    float cells[2][2] = {{1, 2}, {3, 4}};
    y[i] = cells[0][l % EITHER(3, 2)];  // out-of-bounds
}
