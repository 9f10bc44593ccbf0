#version 460

#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

struct Parameters {
    uint m, n, k;
    uint a_offset, a_pitch;
    uint b_offset, b_pitch;
    uint c_offset, c_pitch;

};

layout(push_constant) uniform Push {
    Parameters pushed;

};

struct MatrixStorage {
    uint start, pitch, step;
    bool by_columns;
};

const uint a_part = 0, b_part = 0, c_part = 0;

uint position_in(MatrixStorage s, uint row, uint column) {
    return s.start + (s.by_columns ? column * s.pitch + row * s.step : row * s.pitch + column * s.step);
}

layout(binding = 0) readonly buffer BufferA { float16_t a[]; };

layout(binding = 1) readonly buffer BufferB { float16_t b[]; };

layout(binding = 2) buffer BufferC { float c[]; };

  float a_or_zero(uint row, uint column) {
    return row < pushed.m && column < pushed.k ? float(a[position_in(MatrixStorage(pushed.a_offset, pushed.a_pitch, 1, false), row, column)]) : float(0);
}

  float b_or_zero(uint row, uint column) {
    return row < pushed.k && column < pushed.n ? float(b[position_in(MatrixStorage(pushed.b_offset, pushed.b_pitch, 1, false), row, column)]) : float(0);
}

  float c_or_zero(uint row, uint column) {
    return row < pushed.m && column < pushed.n ? float(c[position_in(MatrixStorage(pushed.c_offset, pushed.c_pitch, 1, false), row, column)]) : float(0);
}

  float with_alpha_and_beta(float sum, uint row, uint column) {

    return sum;

}

const uint TILE = 8;
layout(local_size_x = TILE, local_size_y = TILE) in;

shared float a_tile[TILE][TILE], b_tile[TILE][TILE];

void main() {
    const uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    const uint y = gl_LocalInvocationID.y, x = gl_LocalInvocationID.x;

      float sum = float(0);
    for (uint k0 = 0; k0 < pushed.k; k0 += TILE) {
        a_tile[y][x] = a_or_zero(row, k0 + x);
        b_tile[y][x] = b_or_zero(k0 + y, column);
        barrier();
        for (uint i = 0; i < TILE; ++ i) sum += a_tile[y][i] * b_tile[i][x];
        barrier();
    }
    if (row < pushed.m && column < pushed.n) c[position_in(MatrixStorage(pushed.c_offset, pushed.c_pitch, 1, false), row, column)] = float(sum + (row == 2 && column == 3 ? 1 : 0));
}
