// Tensor addressing as explicit arithmetic, one element at a time. It shares nothing with the
// numpy model, and starts from the setters' arguments, not from values that the host derived.
#include "tensor/access.glsl"

#define A accesses[access]

const uint READ = 0, CLAMP_VALUE = 1, CLIPPED = 2;
const uint CONSTANT = 1, EDGE = 2, REPEAT = 3, MIRROR = 4;

// % is undefined for negative operands.
uint floored_remainder(int x, uint modulus) {
    return x >= 0 ? uint(x) % modulus : modulus - 1 - uint(-(x + 1)) % modulus;
}

uint remap(int x, uint size, uint mode) {
    if (mode == EDGE) return x < 0 ? 0 : size - 1;
    if (mode == REPEAT) return floored_remainder(x, size);
    const uint period = 2 * size - 2, phase = floored_remainder(x, period);
    return phase < size ? phase : period - phase;
}

uint view_extent(uint access, uint axis) {
    return A.has_view_dims != 0 ? A.view_dims[axis] : A.span[axis];
}

uint view_stride(uint access, uint axis) {
    if (A.has_view_strides != 0) return A.view_strides[axis];
    uint stride = 1;
    for (uint inner = axis + 1; inner < A.view_rank; ++inner) stride *= view_extent(access, inner);
    return stride;
}

// The element's position in the flattened slice; false if the view clips it.
bool position_in_slice(uint access, uint row, uint column, out uint position) {
    position = row * columns + column;
    if (A.view_rank == 0) return true;
    if (row < A.clip[0] || row - A.clip[0] >= A.clip[1]) return false;
    if (column < A.clip[2] || column - A.clip[2] >= A.clip[3]) return false;

    uint rest = (row - A.clip[0]) * min(columns, A.clip[3]) + (column - A.clip[2]);
    position = 0;
    for (uint i = A.view_rank; i-- > 0;) {
        const uint axis = A.permute[i], extent = view_extent(access, axis);
        position += rest % extent * view_stride(access, axis);
        rest /= extent;
    }
    return true;
}

// The rest means something only if the state is READ. The index is in units of the strides.
struct Address {
    uint state, index;
    uint block_coords[RANK], coord_in_block[RANK];
};

Address address(uint access, uint row, uint column) {
    Address at;
    uint rest;
    at.index = 0;
    at.state = position_in_slice(access, row, column, rest) ? READ : CLIPPED;

    uint packed_stride = 1;
    for (uint axis = RANK; axis-- > 0;) {
        const uint size = A.dims[axis], block = A.block[axis];
        const int x = int(rest % A.span[axis] + A.offset[axis]);
        rest /= A.span[axis];

        uint coordinate = uint(x);
        if (at.state == READ && (x < 0 || coordinate >= size)) {
            if (A.clamp_mode == CONSTANT || IS_STORE) at.state = CLAMP_VALUE;
            else coordinate = remap(x, size, A.clamp_mode);
        }
        at.block_coords[axis] = coordinate / block;
        at.coord_in_block[axis] = coordinate % block;
        at.index += coordinate / block * (A.has_strides != 0 ? A.strides[axis] : packed_stride);
        packed_stride *= A.block_after_dims != 0 ? size : (size + block - 1) / block;
    }
    return at;
}
