// Where each element of A, B and C lies. A workgroup's z picks the batch and, for complex
// numbers, the part of C that it computes.
struct MatrixStorage {
    uint start, pitch, step;
    bool by_columns;
};

#ifdef COMPLEX_PARTS
uint a_part, b_part;  // 0 is real
#define c_part (gl_WorkGroupID.z % 2)
#define own_batch (gl_WorkGroupID.z / 2)
#else
const uint a_part = 0, b_part = 0, c_part = 0;
#define own_batch gl_WorkGroupID.z
#endif

#ifdef ANY_STORAGE
#define storage_of(x)                                                                    \
    MatrixStorage(p.x##_offset + own_batch * p.x##_batch_stride + x##_part * p.x##_plane, \
                  p.x##_pitch, p.x##_step, p.x##_by_columns != 0)
#else
#define storage_of(x) MatrixStorage(p.x##_offset, p.x##_pitch, 1, false)
#endif

uint position_in(MatrixStorage s, uint row, uint column) {
    return s.start + (s.by_columns ? column * s.pitch + row * s.step : row * s.pitch + column * s.step);
}

// A_INDEX and its like name the author's index functions.
#include "gemm/index_functions.glsl"

#ifdef A_INDEX
#define a_index(row, column) (storage_of(a).start + p.a_step * A_INDEX(row, column, p.m, p.k))
#else
#define a_index(row, column) position_in(storage_of(a), row, column)
#endif

#ifdef B_INDEX
#define b_index(row, column) (storage_of(b).start + p.b_step * B_INDEX(row, column, p.k, p.n))
#else
#define b_index(row, column) position_in(storage_of(b), row, column)
#endif

#ifdef C_INDEX
#define c_index(row, column) (storage_of(c).start + p.c_step * C_INDEX(row, column, p.m, p.n))
#else
#define c_index(row, column) position_in(storage_of(c), row, column)
#endif
