#version 460
#include "prelude.glsl"

void main() {
    float value;  // related
    if (l != 5) value = x[i];
    y[i] = mix(1.0, value, l != EITHER(6, 5));  // unset-value
}
