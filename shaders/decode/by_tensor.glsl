// Loads one tile of the quantized matrix through a tensor layout and the decode callback.
// The including shader defines MatrixA.
layout(binding = 0) readonly buffer BufferA { uint a[]; };

#ifdef DECODE_VECTOR
#extension GL_NV_cooperative_matrix_decode_vector : require
f16vec4 decode_four(const in Block block, const in uint block_coords[2], const in uint first[2]) {
    f16vec4 values;
    for (uint i = 0; i < 4; ++i) values[i] = decode(block, block_coords, uint[2](first[0], first[1] + i));
    return values;
}
#define CALLBACKS decode, decode_four
#else
#define CALLBACKS decode
#endif

MatrixA load_a(uint row, uint k0) {
    tensorLayoutNV<2, CLAMP> tensor = createTensorLayoutNV(2, CLAMP);
#ifdef BLOCK_AFTER_DIMS
    tensor = setTensorLayoutDimensionNV(tensor, p.a_dims[0], p.a_dims[1]);
    tensor = setTensorLayoutBlockSizeNV(tensor, BLOCK_0, BLOCK_1);
#else
    tensor = setTensorLayoutBlockSizeNV(tensor, BLOCK_0, BLOCK_1);
    tensor = setTensorLayoutDimensionNV(tensor, p.a_dims[0], p.a_dims[1]);
#endif
#ifdef HAS_STRIDES
    tensor = setTensorLayoutStrideNV(tensor, p.a_strides[0], p.a_strides[1]);
#endif
#ifdef K_MAJOR
    tensor = sliceTensorLayoutNV(tensor, k0, SPAN_0, row, SPAN_1);
#else
    tensor = sliceTensorLayoutNV(tensor, row, SPAN_0, k0, SPAN_1);
#endif

    MatrixA tile;
    const uint first_word = p.a_offset * BLOCK_BYTES / 4;
#ifdef TRANSPOSED
    coopMatLoadTensorNV(tile, a, first_word, tensor, createTensorViewNV(2, false, 1, 0), CALLBACKS);
#else
    coopMatLoadTensorNV(tile, a, first_word, tensor, CALLBACKS);
#endif
    return tile;
}
