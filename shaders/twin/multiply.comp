#version 460
// coopMatMulAdd, on operands that the host has widened to 32 bits.
#include "twin/team.glsl"

#ifdef FLOATS
#define Sum float
#define value_of uintBitsToFloat
#else
#define Sum uint
#define value_of uint
#endif

uint finish(const in Sum products, const in uint addend) {
#if defined(FLOATS)
    return floatBitsToUint(products + uintBitsToFloat(addend));
#elif defined(SATURATED)  // the 32-bit type of the operands; LOWEST and HIGHEST are the result's
    return uint(clamp(int64_t(SATURATED(products)) + int64_t(SATURATED(addend)), LOWEST, HIGHEST));
#else
    return products + addend;
#endif
}

uint[LENGTH(M * N)] multiply(const in uint a[LENGTH(M * K)], const in uint b[LENGTH(K * N)],
                             const in uint c[LENGTH(M * N)]) {
    const uint a_start = scratch_start(), b_start = a_start + M * K;
    PUBLISH(a, M * K, 0, a_start)
    PUBLISH(b, K * N, 1, b_start)
    meet();
    uint result[LENGTH(M * N)] = c;
    EACH(i, LENGTH(M * N)) {
        const uint element = element_of(i, M * N, 2), row = element / N, column = element % N;
        Sum products = 0;
        // Several terms to an iteration, since an old lavapipe has a budget of iterations.
        EACH(chunk, K / CHUNK) {
            [[unroll]] for (uint j = 0; j < CHUNK; ++j) {
#ifdef OTHERWISE
                const uint k = K - 1 - (chunk * CHUNK + j);
#else
                const uint k = chunk * CHUNK + j;
#endif
                products += value_of(twin_scratch.words[a_start + row * K + k]) *
                            value_of(twin_scratch.words[b_start + k * N + column]);
            }
#if defined(OTHERWISE) && defined(HALF_SUM)
            products = unpackHalf2x16(packHalf2x16(vec2(products))).x;
#endif
        }
        result[i] = finish(products, result[i]);
    }
    meet();
    return result;
}

void main() {
    uint a[LENGTH(M * K)], b[LENGTH(K * N)], c[LENGTH(M * N)];
    multiply(a, b, c);
}
