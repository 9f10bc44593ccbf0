// Tensor addressing, from the state of a layout and a view. Without PERMUTE there is no view.
#include "twin/objects.glsl"

const uint UNDEFINED = 0, CONSTANT = 1, EDGE = 2, REPEAT = 3, MIRROR = 4;
const uint BEYOND_EDGE = IS_STORE && CLAMP != UNDEFINED ? CONSTANT : CLAMP;

struct Addressing {
    Layout tensor;
    View view;
};

// The rules that no element is needed for. The host finds out which one it is.
bool is_legal(const in Addressing given) {
    Layout tensor = given.tensor;
    View view = given.view;
    bool is_bad = false, has_lines = false;
    AXES(axis, RANK) {
        const uint block = tensor.block[axis], size = tensor.dims[axis];
        const uint count = blocks_along(size, block);
        is_bad = is_bad || block == 0 || tensor.span[axis] == 0;
        is_bad = is_bad || (IS_STORE && block > 1) || (BEYOND_EDGE > CONSTANT && size == 0);
        if (axis > 0) {
            const bool overlaps = tensor.strides[axis - 1] < uint64_t(tensor.strides[axis]) * count;
            const bool is_stale = has_lines && count != blocks_along(size, tensor.block_at_dims[axis]);
            is_bad = is_bad || (tensor.strides_site != 0 ? overlaps : is_stale);
        }
        has_lines = has_lines || count != 1;
    }
#ifdef VIEW_HAS_DIMS
    AXES(axis, VIEW_RANK) is_bad = is_bad || view.dims[axis] == 0;
#endif
    is_bad = is_bad || view.clip[0] + view.clip[1] < view.clip[0];
    is_bad = is_bad || view.clip[2] + view.clip[3] < view.clip[2];
    return !is_bad && tensor.block[RANK - 1] % VECTOR_LANES == 0;
}

void keep_operands(const in Addressing given) {
    Layout tensor = given.tensor;
    View view = given.view;
    AXES(axis, RANK) {
        twin_operands[axis] = tensor.block[axis];
        twin_operands[5 + axis] = tensor.dims[axis];
        twin_operands[10 + axis] = tensor.span[axis];
        twin_operands[15 + axis] = tensor.offset[axis];
        twin_operands[20 + axis] = tensor.block_at_dims[axis];
        twin_operands[25 + axis] = tensor.strides[axis];
    }
    twin_operands[30] = tensor.block_site;
    twin_operands[31] = tensor.dims_site;
    twin_operands[32] = tensor.span_site;
    twin_operands[33] = tensor.strides_site;
    twin_operands[34] = tensor.block_after_dims;
#ifdef PERMUTE
    AXES(axis, VIEW_RANK) {
        twin_operands[35 + axis] = view.dims[axis];
        twin_operands[40 + axis] = view.strides[axis];
    }
    AXES(side, 4) twin_operands[45 + side] = view.clip[side];
    twin_operands[49] = view.dims_site;
#endif
}

// The element's position in the flattened slice; false if the view clips it.
bool position_of(const in Addressing given, const in uint element, out uint position,
                 out bool repeats) {
    position = element;
    repeats = false;
#ifdef PERMUTE
    View view = given.view;
#ifndef VIEW_HAS_DIMS
    view.dims = given.tensor.span;
    uint stride = 1;
    AXES_FROM_LAST(axis, RANK) {
        view.strides[axis] = stride;
        stride *= view.dims[axis];
    }
#endif
    const uint row = element / N - view.clip[0], column = element % N - view.clip[2];
    uint order[VIEW_RANK] = {PERMUTE}, rest = row * min(N, view.clip[3]) + column;
    position = 0;
    AXES_FROM_LAST(i, VIEW_RANK) {
        position += rest % view.dims[order[i]] * view.strides[order[i]];
        rest /= view.dims[order[i]];
    }
    repeats = rest != 0;
    return row < view.clip[1] && column < view.clip[3];
#else
    return true;
#endif
}

uint remapped(const in int x, const in uint size) {
    if (BEYOND_EDGE == EDGE) return x < 0 ? 0 : size - 1;
    const uint period = max(BEYOND_EDGE == REPEAT ? size : 2 * size - 2, 1);
    const uint phase = x >= 0 ? uint(x) % period : period - 1 - uint(-(x + 1)) % period;
    return phase < size ? phase : period - phase;
}

struct Address {
    uint state;
    uint64_t bytes;
    uint block_coords[RANK], coord_in_block[RANK];
};

Address address(const in Addressing given, const in uint element) {
    Layout tensor = given.tensor;
    Address at;
    uint rest, index = 0;
    bool repeats, is_outside = false, is_undefined = false;
    const bool is_live = position_of(given, element, rest, repeats);
    AXES_FROM_LAST(axis, RANK) {
        const uint size = tensor.dims[axis];
        uint x = rest % tensor.span[axis] + tensor.offset[axis];
        rest /= tensor.span[axis];
        const bool is_beyond = int(x) < 0 || x >= size;
        is_outside = is_outside || is_beyond;
        is_undefined = is_undefined || (is_beyond && BEYOND_EDGE == MIRROR && size == 1);
        if (BEYOND_EDGE > CONSTANT && is_beyond) x = remapped(int(x), size);
        at.block_coords[axis] = x / tensor.block[axis];
        at.coord_in_block[axis] = x % tensor.block[axis];
        index += at.block_coords[axis] * tensor.strides[axis];
    }
#ifndef PERMUTE
    repeats = rest != 0;
#endif
    at.bytes = uint64_t(index) * UNIT;
    at.state = IS_STORE && repeats ? STORED_TWICE : LIVE;
    if (is_outside && BEYOND_EDGE == CONSTANT) at.state = CLAMPED;
    if (is_undefined || (is_outside && BEYOND_EDGE == UNDEFINED)) at.state = OUT_OF_RANGE;
    if (!is_live) at.state = CLIPPED;
    return at;
}
