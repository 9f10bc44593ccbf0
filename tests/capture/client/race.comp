#version 450
layout(local_size_x = 8) in;
layout(binding = 1) writeonly buffer Target { uint target[]; };
void main() {
    target[0] = 1;
    target[1 + gl_GlobalInvocationID.x] = 2;
}
