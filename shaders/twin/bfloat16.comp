#version 460
// bfloat16 as its bits, for devices without the type.
#extension GL_EXT_shader_explicit_arithmetic_types : require

float widened(const in uint16_t bits) { return uintBitsToFloat(uint(bits) << 16); }

uint16_t rounded(const in float value) {
    const uint bits = floatBitsToUint(value);
    return uint16_t(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

void main() { rounded(widened(uint16_t(0))); }
