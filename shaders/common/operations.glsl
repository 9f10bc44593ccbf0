// Reductions, per-element functions and conversions: NVIDIA's, or their cross-vendor successors.
#ifdef MAINTENANCE1
#extension GL_EXT_cooperative_matrix_maintenance1 : require
#define coopMatPerElementNV coopMatPerElementEXT
#define coopMatReduceNV coopMatReduceEXT
#define coopMatTransposeNV coopMatTransposeEXT
#else
#extension GL_NV_cooperative_matrix2 : require
#endif
