#version 450
layout(local_size_x = 4) in;
layout(binding = 0, r32ui) uniform writeonly uimage3D volume;
void main() { imageStore(volume, ivec3(gl_LocalInvocationID.x, 0, 0), uvec4(7)); }
