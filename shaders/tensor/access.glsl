// One tensor load, as the arguments of its setters. harness/kinds/tensor.py packs it.
struct Access {
    uint element_offset;
    uint rank, clamp_mode, clamp_value;
    uint block_after_dims, has_strides;
    uint block[5], dims[5], strides[5], offset[5], span[5];  // offsets are signed
    uint view_rank;                                          // 0: no view
    uint has_view_dims, has_view_strides;
    uint permute[5], view_dims[5], view_strides[5], clip[4];
};

layout(binding = 0) readonly buffer Accesses { Access accesses[]; };

layout(push_constant) uniform Push {
    uint rows, columns;
    uint output_offset, output_pitch;
    uint kept_bits;  // what the matrix holds before the load, and clipped elements after it
};

#define OUTPUT_BINDING 2
#define OUTPUT_PITCH output_pitch

bool in_output(uint row, uint column) { return row < rows && column < columns; }

// The matrices of one dispatch lie one below the other.
uint output_index(uint matrix, uint row, uint column) {
    return output_offset + (matrix * rows + row) * output_pitch + column;
}
