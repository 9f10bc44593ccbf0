#version 460
// The instructions that make and change layouts and views, under their names in SPIR-V.
#include "twin/state.glsl"
#define VIEW_RANK RANK
#include "twin/objects.glsl"

Layout OpCreateTensorLayoutNV(const in uint site) {
    Layout made;
    AXES(axis, RANK) {
        made.block[axis] = made.block_at_dims[axis] = 1;
        made.dims[axis] = made.span[axis] = made.offset[axis] = made.strides[axis] = 0;
    }
    made.block_site = made.dims_site = made.span_site = made.strides_site = 0;
    made.block_after_dims = made.clamp_value = 0;
    return made;
}

Layout OpTensorLayoutSetBlockSizeNV(const in Layout old, const in uint block[RANK], const in uint site) {
    Layout made = old;
    made.block = block;
    made.block_site = site;
    made.block_after_dims = uint(old.dims_site != 0);
    return made;
}

Layout OpTensorLayoutSetDimensionNV(const in Layout old, const in uint dims[RANK], const in uint site) {
    Layout made = old;
    made.dims = made.span = dims;
    made.block_at_dims = old.block;
    uint stride = 1;
    AXES_FROM_LAST(axis, RANK) {
        made.offset[axis] = 0;
        made.strides[axis] = stride;
        stride *= blocks_along(made.dims[axis], made.block[axis]);
    }
    made.dims_site = made.span_site = site;
    made.strides_site = made.block_after_dims = 0;
    return made;
}

Layout OpTensorLayoutSetStrideNV(const in Layout old, const in uint strides[RANK], const in uint site) {
    Layout made = old;
    made.strides = strides;
    made.strides_site = site;
    return made;
}

Layout OpTensorLayoutSliceNV(const in Layout old, const in uint pairs[2 * RANK], const in uint site) {
    Layout made = old;
    AXES(axis, RANK) {
        made.offset[axis] += pairs[2 * axis];
        made.span[axis] = pairs[2 * axis + 1];
    }
    made.span_site = site;
    return made;
}

Layout OpTensorLayoutSetClampValueNV(const in Layout old, const in uint bits[1], const in uint site) {
    Layout made = old;
    made.clamp_value = bits[0];
    return made;
}

View OpCreateTensorViewNV(const in uint site) {
    View made;
    AXES(axis, RANK) made.dims[axis] = made.strides[axis] = 0;
    made.clip = uint[](0, ~0u, 0, ~0u);
    made.dims_site = 0;
    return made;
}

View OpTensorViewSetDimensionNV(const in View old, const in uint dims[RANK], const in uint site) {
    View made = old;
    made.dims = dims;
    uint stride = 1;
    AXES_FROM_LAST(axis, RANK) {
        made.strides[axis] = stride;
        stride *= made.dims[axis];
    }
    made.dims_site = site;
    return made;
}

View OpTensorViewSetStrideNV(const in View old, const in uint strides[RANK], const in uint site) {
    View made = old;
    made.strides = strides;
    return made;
}

View OpTensorViewSetClipNV(const in View old, const in uint clip[4], const in uint site) {
    View made = old;
    made.clip = clip;
    return made;
}

void main() {
    uint values[RANK], pairs[2 * RANK], bits[1], clip[4];
    const Layout tensor = OpCreateTensorLayoutNV(0);
    OpTensorLayoutSetBlockSizeNV(tensor, values, 0);
    OpTensorLayoutSetDimensionNV(tensor, values, 0);
    OpTensorLayoutSetStrideNV(tensor, values, 0);
    OpTensorLayoutSliceNV(tensor, pairs, 0);
    OpTensorLayoutSetClampValueNV(tensor, bits, 0);
    const View view = OpCreateTensorViewNV(0);
    OpTensorViewSetDimensionNV(view, values, 0);
    OpTensorViewSetStrideNV(view, values, 0);
    OpTensorViewSetClipNV(view, clip, 0);
}
