// Floats from their bits, for devices that lack the type and for elements at odd addresses.
float widen_f32(uint bits) { return uintBitsToFloat(bits); }
float widen_f16(uint bits) { return unpackHalf2x16(bits).x; }
float widen_bf16(uint bits) { return uintBitsToFloat(bits << 16); }

float widen_fp8(uint bits, int mantissa_bits, int bias) {
    const int exponent = int(bits & 127) >> mantissa_bits;
    const uint one = 1u << mantissa_bits, significand = bits % one + (exponent > 0 ? one : 0);
    const float magnitude = ldexp(float(significand), max(exponent, 1) - bias - mantissa_bits);
    if ((bits & 127) == 127) return uintBitsToFloat(0x7FC00000u);
    return bits > 127 ? -magnitude : magnitude;
}

float widen_e4m3(uint bits) { return widen_fp8(bits, 3, 7); }
float widen_e5m2(uint bits) { return widen_fp8(bits, 2, 15); }

#define bytes_at(bytes, at, count)                                 \
    (uint(bytes[at]) | (count > 1 ? uint(bytes[at + 1]) << 8 : 0) | \
     (count > 2 ? uint(bytes[at + 2]) << 16 | uint(bytes[at + 3]) << 24 : 0))
