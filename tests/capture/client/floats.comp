#version 450
layout(local_size_x = 8) in;
layout(constant_id = 7) const uint OPERATION = 0;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Target { float target[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (OPERATION == 0) target[i] = source[i] * 0.5;
    if (OPERATION == 1) target[i] = exp(source[i]);
    if (OPERATION == 2) target[i] = source[i] - source[7];
    if (OPERATION == 3) target[i] = 1 / (1 + exp(source[i]));
}
