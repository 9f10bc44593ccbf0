#version 460
#include "prelude.glsl"

void main() {
    int scaled = n[i] * (EITHER(1 << 26, 1 << 24));  // related
    int index = scaled / (1 << 25);
    y[i] = x[index];  // out-of-bounds
}
