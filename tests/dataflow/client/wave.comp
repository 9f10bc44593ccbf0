#version 450
// y = sin(FREQUENCY factor x).
layout(local_size_x = 32) in;
layout(constant_id = 0) const uint FREQUENCY = 1;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint count, first, step; float factor; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (at < count)
        y[at] = sin(float(FREQUENCY) * factor * x[at]);
}
