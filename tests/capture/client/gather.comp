#version 450
layout(local_size_x = 8) in;
layout(binding = 0) uniform Scale { uint scale; };
layout(binding = 1) buffer Target { uint target[]; };
layout(set = 1, binding = 0) readonly buffer Part { uint words[]; } parts[2];
void main() {
    uint i = gl_GlobalInvocationID.x;
    target[i] = scale * parts[0].words[i] + parts[1].words[i];
}
