#version 450
#extension GL_EXT_debug_printf : require
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { uint count; } p;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= p.count)
        return;
    float value = x[i];
    debugPrintfEXT("x[%u] is %.1f", i, value);
    if (value < 0.0)
        value = 0.0;
    y[i] = value;
}
