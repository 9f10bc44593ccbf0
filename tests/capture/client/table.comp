#version 450
layout(local_size_x = 8) in;
layout(binding = 0) uniform Table { uvec4 table[64]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };
void main() { target[gl_LocalInvocationID.x] = table[gl_LocalInvocationID.x * 8].x; }
