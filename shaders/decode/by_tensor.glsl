// Loads one tile of the quantized matrix through a tensor layout and the decode callback.
// The including shader defines MatrixA.
layout(binding = 0) readonly buffer BufferA { uint a[]; };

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
    coopMatLoadTensorNV(tile, a, first_word, tensor, createTensorViewNV(2, false, 1, 0), decode);
#else
    coopMatLoadTensorNV(tile, a, first_word, tensor, decode);
#endif
    return tile;
}
