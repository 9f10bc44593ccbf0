#version 460
#include "prelude.glsl"

void main() {
    uint8_t top = uint8_t(n[i]) >> uint8_t(l % EITHER(9, 8));  // shift-range
    y[i] = float(top);
}
