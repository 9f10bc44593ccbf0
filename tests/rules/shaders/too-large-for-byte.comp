#version 460
#include "prelude.glsl"

void main() {
    int8_t quant = int8_t(n[i] * EITHER(4.0, 2.0));  // conversion-range
    y[i] = float(quant);
}
