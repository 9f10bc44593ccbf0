// from_bits: the low bits of a word, reinterpreted as an ELEMENT.
#if defined(ELEMENT_F16)
#define from_bits(bits) unpackFloat2x16(bits).x
#elif defined(ELEMENT_BF16)
#extension GL_EXT_bfloat16 : require
#define from_bits(bits) uintBitsToBFloat16EXT(uint16_t(bits))
#elif defined(ELEMENT_F32)
#define from_bits(bits) uintBitsToFloat(bits)
#else
#define from_bits(bits) ELEMENT(bits)
#endif
