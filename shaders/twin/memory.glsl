// One element of UNIT bytes, as the low bits of a word: in shared memory, or at a device address.
#ifdef SHARED_BYTES
#if defined(STORE) && SCALAR_BYTES > UNIT
#define TURNS (SCALAR_BYTES / UNIT)  // elements that share a scalar are stored one after another
#endif

// The hooks index the scalars of the author's array, which may be of another width.
uint hook_read(const in uint index) { return 0; }
void hook_write(const in uint index, const in uint bits) {}

uint read(const in uint64_t at) {
    const uint index = uint(at) / SCALAR_BYTES;
    uint bits = hook_read(index) >> 8 * (uint(at) % SCALAR_BYTES);
    [[unroll]] for (uint i = 1; i < UNIT / SCALAR_BYTES; ++i)
        bits |= hook_read(index + i) << 8 * SCALAR_BYTES * i;
    return bits;
}

void write(const in uint64_t at, const in uint bits) {
    const uint index = uint(at) / SCALAR_BYTES;
#if SCALAR_BYTES > UNIT
    const uint shift = 8 * (uint(at) % SCALAR_BYTES), mask = (1 << 8 * UNIT) - 1;
    hook_write(index, hook_read(index) & ~(mask << shift) | (bits & mask) << shift);
#else
    [[unroll]] for (uint i = 0; i < UNIT / SCALAR_BYTES; ++i)
        hook_write(index + i, bits >> 8 * SCALAR_BYTES * i);
#endif
}
#else
#extension GL_EXT_buffer_reference : require
layout(buffer_reference, buffer_reference_align = UNIT) nonprivate buffer Element { BITS bits; };

uint read(const in uint64_t at) { return uint(Element(at).bits); }
void write(const in uint64_t at, const in uint bits) { Element(at).bits = BITS(bits); }
#endif
