#version 460
#include "prelude.glsl"

void main() {
    bool is_last;  // related
    EITHER(, is_last = false);
    y[i] = x[i];
    if (is_last) z[i] = 1;  // unset-control
}
