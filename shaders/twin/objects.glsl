// Layouts and views as plain data. A site numbers the setter that last changed a field.
#define AXES(axis, rank) [[unroll]] for (uint axis = 0; axis < rank; ++axis)
#define AXES_FROM_LAST(axis, rank) [[unroll]] for (int axis = rank - 1; axis >= 0; --axis)

struct Layout {
    uint block[RANK], dims[RANK], span[RANK], offset[RANK], block_at_dims[RANK], strides[RANK];
    uint block_site, dims_site, span_site, strides_site, block_after_dims, clamp_value;
};

struct View {
    uint dims[VIEW_RANK], strides[VIEW_RANK], clip[4], dims_site;
};

uint blocks_along(const in uint size, const in uint block) {
    return size == 0 ? 0 : (size - 1) / max(block, 1) + 1;
}
