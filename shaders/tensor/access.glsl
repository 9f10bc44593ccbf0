// One tensor load or store, as the arguments of its setters. tensor_batch.py packs it.
struct Access {
    uint element_offset;
    uint clamp_mode, clamp_value;
    uint block_after_dims, has_strides;
    uint block[5], dims[5], strides[5], offset[5], span[5];  // offsets are signed
    uint view_rank;                                          // 0: no view
    uint has_view_dims, has_view_strides;
    uint permute[5], view_dims[5], view_strides[5], clip[4];
};

layout(binding = 0) readonly buffer Accesses { Access accesses[]; };

layout(push_constant) uniform Push {
    uint rows, columns;
    uint matrix_offset, matrix_pitch;  // of what is loaded to, or stored from
    uint across, plane_stride;
    uint kept_bits;  // what the matrix holds before a load, and clipped elements after it
#ifdef CALLBACK
    uint data_address_low, data_address_high;
#endif
};

#define OUTPUT_BINDING 2
#define OUTPUT_PITCH matrix_pitch

bool in_output(uint row, uint column) { return row < rows && column < columns; }

// A probe loads PLANES matrices for each access. The accesses lie `across` to a row.
uint output_index(uint matrix, uint row, uint column) {
    const uint access = matrix / PLANES, plane = matrix % PLANES;
    return matrix_offset + plane * plane_stride + (access / across * rows + row) * matrix_pitch +
           access % across * columns + column;
}
