#version 450
layout(local_size_x = 64) in;
layout(binding = 1) buffer Target { uint target[]; };
layout(push_constant) uniform Push { uint add; };
void main() { while (add != 0) atomicAdd(target[0], 0u); }
