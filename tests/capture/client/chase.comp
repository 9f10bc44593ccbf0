#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 8) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Table { Words source, target; };
layout(push_constant) uniform Push { Table table; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    table.target.words[i] = table.source.words[i] + 1;
}
