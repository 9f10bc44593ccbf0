#version 460
#include "prelude.glsl"

void fetch(out float value) {
    if (l < EITHER(63, 64)) value = x[i];
}
void main() {
    float value;
    fetch(value);
    y[i] = value;  // unset-value
}
