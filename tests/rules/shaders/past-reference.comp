#version 460
#include "prelude.glsl"

layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
void main() {
    y[i] = Floats(z_address + EITHER(772, 768)).at[i];  // out-of-bounds
}
