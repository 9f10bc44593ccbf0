// The buffers of every example, of 256 values each. x holds small whole numbers, n[i] is i, and y
// and z are outputs: the first 64 values of y must be written, and z starts as zeros.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require

#ifndef SIZE
#define SIZE 64
#endif
layout(local_size_x = SIZE) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer N { int n[]; };
layout(binding = 2) buffer Y { float y[]; };
layout(binding = 3) coherent buffer Z { float z[]; };
layout(push_constant) uniform Push { uint64_t z_address; uint zero; };

#define i gl_GlobalInvocationID.x
#define l gl_LocalInvocationIndex
#define ROWS gl_CooperativeMatrixLayoutRowMajor
#define Tile coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
#define WideTile coopmat<float, gl_ScopeWorkgroup, 8, 8, gl_MatrixUseAccumulator>

// Each example is compiled twice.
#if FAULTY
#define EITHER(faulty, fixed) faulty
#else
#define EITHER(faulty, fixed) fixed
#endif
