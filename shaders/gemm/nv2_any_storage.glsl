// Tensor loads and stores of operands in any storage. The host sets A_FORM and its like to one of
// the three macros below. What no layout can express goes through a strided view of one long line.
struct Tile {
    MatrixStorage s;
    uvec2 corner, size, whole;
};

Layout sliced(Tile t, uint slow, uint fast) {
    return sliceTensorLayoutNV(row_major(t.whole[slow], t.whole[fast], t.s.pitch),
                               t.corner[slow], t.size[slow], t.corner[fast], t.size[fast]);
}

uvec2 live(Tile t) { return min(t.size, t.whole - t.corner); }

tensorLayoutNV<1> first_to_last(Tile t) {
    const uvec2 last = t.corner + live(t) - 1;
    const uint start = position_in(t.s, t.corner.x, t.corner.y), end = position_in(t.s, last.x, last.y) + 1;
    return sliceTensorLayoutNV(setTensorLayoutDimensionNV(createTensorLayoutNV(1), end), start, end - start);
}

tensorViewNV<2, true> strided(Tile t) {
    const uvec2 strides = t.s.by_columns ? uvec2(t.s.step, t.s.pitch) : uvec2(t.s.pitch, t.s.step);
    tensorViewNV<2, true> view = createTensorViewNV(2, true);
    view = setTensorViewDimensionsNV(view, live(t).x, live(t).y);
    view = setTensorViewStrideNV(view, strides.x, strides.y);
    return setTensorViewClipNV(view, 0, live(t).x, 0, live(t).y);
}

#define by_layout(access, matrix, buffer, t) access(matrix, buffer, t.s.start, sliced(t, 0, 1))
#define by_transposed_layout(access, matrix, buffer, t) \
    access(matrix, buffer, t.s.start, sliced(t, 1, 0), createTensorViewNV(2, false, 1, 0))
#define by_view(access, matrix, buffer, t) access(matrix, buffer, 0, first_to_last(t), strided(t))

#define through_stage(matrix, stage, Type, or_zero, row, column, ROWS, COLUMNS)              \
    FOR_OWN_SHARE(i, ROWS * COLUMNS) stage[i] = Type(or_zero(row + i / COLUMNS, column + i % COLUMNS)); \
    barrier();                                                                                \
    coopMatLoadTensorNV(matrix, stage, 0, row_major(ROWS, COLUMNS, COLUMNS));                \
    barrier()

#if A_STAGED
shared ELEMENT a_stage[TILE_M * TILE_K];
#endif
#if B_STAGED
shared B_ELEMENT b_stage[TILE_K * TILE_N];
#endif
#if C_STAGED
shared ACCUMULATOR c_stage[TILE_M * TILE_N];
#endif

// A clipped element keeps its value, so each matrix starts as zeros.
MatrixA load_a(uint row, uint k0) {
    MatrixA tile = MatrixA(ELEMENT(0));
#if A_STAGED
    through_stage(tile, a_stage, ELEMENT, a_or_zero, row, k0, TILE_M, TILE_K);
#else
    const Tile t = Tile(storage_of(a), uvec2(row, k0), uvec2(TILE_M, TILE_K), uvec2(p.m, p.k));
    A_FORM(coopMatLoadTensorNV, tile, a, t);
#endif
    return tile;
}

MatrixB load_b(uint k0, uint column) {
    MatrixB tile = MatrixB(B_ELEMENT(0));
#if B_STAGED
    through_stage(tile, b_stage, B_ELEMENT, b_or_zero, k0, column, TILE_K, TILE_N);
#else
    const Tile t = Tile(storage_of(b), uvec2(k0, column), uvec2(TILE_K, TILE_N), uvec2(p.k, p.n));
    B_FORM(coopMatLoadTensorNV, tile, b, t);
#endif
    return tile;
}

Tile c_tile(uint row, uint column) {
    return Tile(storage_of(c), uvec2(row, column), uvec2(TILE_M, TILE_N), uvec2(p.m, p.n));
}

MatrixC load_c(uint row, uint column) {
    MatrixC tile = MatrixC(0);
#if C_STAGED
    through_stage(tile, c_stage, ACCUMULATOR, c_or_zero, row, column, TILE_M, TILE_N);
#else
    const Tile t = c_tile(row, column);
    C_FORM(coopMatLoadTensorNV, tile, c, t);
#endif
    return tile;
}

void store_c(MatrixC tile, uint row, uint column) {
#if C_STAGED
    coopMatStoreTensorNV(tile, c_stage, 0, row_major(TILE_M, TILE_N, TILE_N));
    barrier();
    FOR_OWN_SHARE(i, TILE_M * TILE_N) {
        const uint r = row + i / TILE_N, s = column + i % TILE_N;
        if (r < p.m && s < p.n) c[c_index(r, s)] = c_stage[i];
    }
#else
    const Tile t = c_tile(row, column);
    C_FORM(coopMatStoreTensorNV, tile, c, t);
#endif
}
