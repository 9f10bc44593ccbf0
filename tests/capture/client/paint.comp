#version 450
layout(local_size_x = 4, local_size_y = 2) in;
layout(binding = 0) uniform usamplerBuffer texels;
layout(binding = 1, r32ui) uniform writeonly uimage2D picture;
void main() {
    imageStore(picture, ivec2(gl_LocalInvocationID), texelFetch(texels, int(gl_LocalInvocationIndex)) * 2);
}
