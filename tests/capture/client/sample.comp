#version 450
layout(binding = 0) uniform usampler2D picture;
layout(binding = 1) buffer Target { uint target[]; };
void main() { target[0] = texelFetch(picture, ivec2(1, 1), 0).x; }
