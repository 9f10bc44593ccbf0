// The addressing of coopMatLoad and coopMatStore. The stride counts elements of ELEMENT_BYTES.
#define Addressing uint

struct Address {
    uint state;
    uint64_t bytes;
};

bool is_legal(const in uint stride) {
    return uint64_t(stride) * ELEMENT_BYTES % ALIGNMENT == 0 && !(IS_STORE && stride == 0);
}

void keep_operands(const in uint stride) { twin_operands[0] = stride; }

Address address(const in uint stride, const in uint element) {
#ifdef COLUMN_MAJOR
    const uint line = element % N, within = element / N;
#else
    const uint line = element / N, within = element % N;
#endif
    const uint64_t pitch = uint64_t(stride) * ELEMENT_BYTES;
    const bool repeats = IS_STORE && line > 0 && (LINE * UNIT) > pitch + within * UNIT;
    return Address(repeats ? STORED_TWICE : LIVE, line * pitch + within * UNIT);
}
