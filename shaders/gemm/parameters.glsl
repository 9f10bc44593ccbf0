// C (m x n) = A (m x k) * B (k x n), row-major unless ANY_STORAGE says otherwise. Offsets and
// pitches count elements, or blocks where A is quantized.
struct Parameters {
    uint m, n, k;
    uint a_offset, a_pitch;
    uint b_offset, b_pitch;
    uint c_offset, c_pitch;
#ifdef QUANTIZED
    uint a_dims[2], a_strides[2];  // of the tensor layout; the software path never reads them
#endif
#ifdef ANY_STORAGE
    // A step leads to the next element of a line, and a plane from a real part to its imaginary one.
    uint a_by_columns, a_step, a_batch_stride, a_plane;
    uint b_by_columns, b_step, b_batch_stride, b_plane;
    uint c_by_columns, c_step, c_batch_stride, c_plane;
    uint alpha, beta;  // the bits of two SUMs
#endif
};

layout(push_constant) uniform Push {
    Parameters pushed;
#ifdef QUANTIZED
    uint a_address_low, a_address_high;
#endif
};

// Drivers compile literals and run-time values differently, so a case can ask for either.
#ifdef CONSTANT_PARAMETERS
const Parameters p = CONSTANT_PARAMETERS;
#else
#define p pushed
#endif
