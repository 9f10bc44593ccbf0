// Enabling these costs nothing: a shader asks only for the features of the types that it uses.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
// These need a newer compiler than the rest, so only their cases ask for them.
#ifdef USES_BF16
#extension GL_EXT_bfloat16 : require
#endif
#ifdef USES_FP8
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#endif
