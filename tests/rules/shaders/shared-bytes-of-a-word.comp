#version 460
#include "prelude.glsl"

shared uint8_t s[64];
void main() {
    s[EITHER(l / 2, l)] = uint8_t(l);  // shared-race
    barrier();
    y[i] = float(s[l / 2]);
}
