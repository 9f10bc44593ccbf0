#version 460
// Checks of the author's ordinary loads and stores. Each returns something that is safe to use.
#include "twin/state.glsl"

uint checked_index(const in uint index, const in uint length, const in uint site) {
    keep(index >= length, site, 0, index, length);
    return index < length ? index : 0;
}

// How many elements of an array lie within its buffer.
uint elements_in(const in uint binding, const in uint first_end, const in uint stride,
                 const in uint length) {
    const uint size = twin_size[binding];
    return size < first_end ? 0 : min(length, (size - first_end) / stride + 1);
}

uint64_t checked_address(const in uint64_t address, const in uint bytes, const in uint alignment,
                         const in uint site) {
    uint binding, size;
    uint64_t base;
    find_buffer(address, binding, base, size);
    const uint64_t offset = address - base;
    const bool is_wild = address - twin_wild_start < twin_wild_bytes;
    const bool is_bad = offset >= size || offset + bytes > size || (offset & (alignment - 1)) != 0;
    twin_wild_was_read = twin_wild_was_read || is_wild;  // the load reports that, with its layout
    keep(is_bad && !is_wild, site, 0, offset, binding);
    return is_bad || is_wild ? twin_address[BUFFERS] : address;
}

void main() {
    checked_address(0, checked_index(0, elements_in(0, 0, 1, 0), 0), 1, 0);
}
