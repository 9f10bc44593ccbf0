#version 460
#include "prelude.glsl"

void main() {
    uint offset;  // related
    EITHER(, offset = 0);
    y[i] = x[i + offset % 2];  // unset-control
}
