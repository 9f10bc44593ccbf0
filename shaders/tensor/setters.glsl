// Builds the layout and the view of an Access with the extension's own calls. What is part of a
// type, and which setters are called at all, comes as defines.
#include "tensor/access.glsl"

#ifdef CONSTANT_PARAMETERS
const Access ACCESS = CONSTANT_PARAMETERS;
#else
#define ACCESS accesses[gl_WorkGroupID.z / PLANES]
#endif

// The setters take one argument per axis. The host points EACH_AXIS and EACH_VIEW_AXIS here.
#define EACH_1(f) f(0)
#define EACH_2(f) EACH_1(f), f(1)
#define EACH_3(f) EACH_2(f), f(2)
#define EACH_4(f) EACH_3(f), f(3)
#define EACH_5(f) EACH_4(f), f(4)

#define block_of(axis) ACCESS.block[axis]
#define dim_of(axis) ACCESS.dims[axis]
#define stride_of(axis) ACCESS.strides[axis]
#define slice_of(axis) ACCESS.offset[axis], ACCESS.span[axis]
#define view_dim_of(axis) ACCESS.view_dims[axis]
#define view_stride_of(axis) ACCESS.view_strides[axis]

tensorLayoutNV<RANK, CLAMP> make_layout() {
    tensorLayoutNV<RANK, CLAMP> tensor = createTensorLayoutNV(RANK, CLAMP);
#if defined(HAS_BLOCK) && !defined(BLOCK_AFTER_DIMS)
    tensor = setTensorLayoutBlockSizeNV(tensor, EACH_AXIS(block_of));
#endif
    tensor = setTensorLayoutDimensionNV(tensor, EACH_AXIS(dim_of));
#if defined(HAS_BLOCK) && defined(BLOCK_AFTER_DIMS)
    tensor = setTensorLayoutBlockSizeNV(tensor, EACH_AXIS(block_of));
#endif
#ifdef HAS_STRIDES
    tensor = setTensorLayoutStrideNV(tensor, EACH_AXIS(stride_of));
#endif
    tensor = sliceTensorLayoutNV(tensor, EACH_AXIS(slice_of));
    return setTensorLayoutClampValueNV(tensor, ACCESS.clamp_value);
}

#ifdef VIEW
tensorViewNV<VIEW> make_view() {
    tensorViewNV<VIEW> view = createTensorViewNV(VIEW);
#ifdef HAS_VIEW_DIMS
    view = setTensorViewDimensionsNV(view, EACH_VIEW_AXIS(view_dim_of));
#endif
#ifdef HAS_VIEW_STRIDES
    view = setTensorViewStrideNV(view, EACH_VIEW_AXIS(view_stride_of));
#endif
#ifdef HAS_CLIP
    view = setTensorViewClipNV(view, ACCESS.clip[0], ACCESS.clip[1], ACCESS.clip[2], ACCESS.clip[3]);
#endif
    return view;
}
#define ADDRESSING make_layout(), make_view()
#else
#define ADDRESSING make_layout()
#endif
