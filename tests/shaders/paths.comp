#version 460
// Control flow that a careless linter would misjudge. -D NAME selects one; see test_lint.py.
#include "prelude.glsl"

layout(local_size_x = 64) in;
layout(constant_id = 0) const uint BLOCK = 1;
layout(constant_id = 1) const bool BROKEN = false;
layout(binding = 0) buffer Data { float data[]; };
layout(binding = 1) buffer Wide { uvec4 wide[]; };
layout(push_constant) uniform Push { uint m, n, flag; } p;

Matrix(float, 16, 16, Accumulator) tile = Matrix(float, 16, 16, Accumulator)(0);
uint global_rows = 0;

void load(tensorLayoutNV<2> tensor, uint row) {
    coopMatLoadTensorNV(tile, data, 0, sliceTensorLayoutNV(tensor, row, 16, 0, 16));
}

uint rows_for(uint mode) {
    switch (mode) {
    case 1: return 32;
    case 2: return 64;
    }
    return 0;
}

float set_rows(const in uint row, const in uint column, const in float value) {
    global_rows = 64;
    return value;
}

void main() {
    tensorLayoutNV<2> fresh = createTensorLayoutNV(2);
    tensorLayoutNV<2> square = setTensorLayoutDimensionNV(fresh, 64, 64), tensor = square;
#if defined(DEAD_BRANCH)
    if (BROKEN) load(square, 64);
#elif defined(OVERWRITTEN)
    tensor = setTensorLayoutBlockSizeNV(fresh, 0, 0);
    load(setTensorLayoutDimensionNV(setTensorLayoutBlockSizeNV(tensor, 1, BLOCK), 64, 64), 0);
#elif defined(STRIDES_AFTER_LATE_BLOCK)
    load(setTensorLayoutStrideNV(setTensorLayoutBlockSizeNV(square, 1, 32), 2, 1), 0);
#elif defined(LATE_BLOCK_ON_AXIS_0)
    load(setTensorLayoutBlockSizeNV(square, 32, 1), 0);
#elif defined(CORRELATED)
    tensor = fresh;
    if (p.flag > 0) tensor = square;
    if (p.flag != 0) load(tensor, 0);
#elif defined(GUARDED_ITERATION)
    for (uint row = 0; row < 128; row += 16)
        if (row < p.m) load(square, row);
#elif defined(BREAK)
    for (uint row = 0;; row += 16) {
        if (row == 64) break;
        load(square, row);
    }
#elif defined(RUN_TIME_BOUND)
    for (uint row = 0; row < p.m; row += 16) load(square, row);
#elif defined(ADVANCING_SLICE)
    for (uint i = 0; i < p.m; ++i) {
        load(tensor, 0);
        tensor = sliceTensorLayoutNV(tensor, 16, 16, 0, 16);
    }
#elif defined(OFFSETS_ADD_UP)
    load(sliceTensorLayoutNV(square, 32, 32, 0, 64), 32);
#elif defined(SWITCH)
    load(setTensorLayoutDimensionNV(fresh, rows_for(BLOCK), 64), 32);
#elif defined(ARRAY_OF_OFFSETS)
    uint rows[3] = {0, 16, 99};
    rows[2] = 48;
    for (uint i = 0; i < 3; ++i) load(square, rows[i]);
#elif defined(CALLBACK_CHANGES_GLOBAL)
    coopMatPerElementNV(tile, tile, set_rows);
    load(setTensorLayoutDimensionNV(fresh, global_rows, 64), 0);
#elif defined(CLIPPED_OVERHANG)
    tensorViewNV<2> view = setTensorViewClipNV(createTensorViewNV(2), 0, 8, 0, 16);
    coopMatLoadTensorNV(tile, data, 0, sliceTensorLayoutNV(square, 56, 16, 0, 16), view);
#elif defined(ZERO_ON_ONE_BRANCH)
    if (p.flag != 0) tensor = setTensorLayoutBlockSizeNV(tensor, 0, 1);
    load(tensor, 0);
#elif defined(NO_OFFSET_FITS)
    load(setTensorLayoutDimensionNV(fresh, 8, p.n), p.m);
#elif defined(NO_DIMENSIONS)
    coopMatLoadTensorNV(tile, data, 0, fresh);
#elif defined(TRANSPOSING_STRIDES)
    load(setTensorLayoutStrideNV(setTensorLayoutDimensionNV(fresh, p.m, p.n), 1, 64), 0);
#elif defined(ALWAYS_MISALIGNED)
    coopMatLoad(tile, data, gl_WorkGroupID.x * 256 + 2, p.n & ~3, ROW_MAJOR);
#elif defined(WIDE_ELEMENTS)
    coopMatLoad(tile, wide, p.m, 5, ROW_MAJOR);
#endif
    coopMatStore(tile, data, 0, 16, ROW_MAJOR);
}
