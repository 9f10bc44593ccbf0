#version 460
#include "prelude.glsl"

layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
void main() {
    z[i] = x[i];  // related
    y[i] = Floats(z_address).at[EITHER(63 - i, i + 64)];  // buffer-race
}
