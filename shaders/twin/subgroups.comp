#version 460
// The built-in variables of a subgroup of SIZE, which is several of the device's own.
#extension GL_KHR_shader_subgroup_basic : require

uint index() { return gl_SubgroupID * DEVICE_SIZE + gl_SubgroupInvocationID; }

uint SubgroupSize() { return SIZE; }
uint NumSubgroups() { return (gl_NumSubgroups * DEVICE_SIZE + SIZE - 1) / SIZE; }
uint SubgroupId() { return index() / SIZE; }
uint SubgroupLocalInvocationId() { return index() % SIZE; }
bool OpGroupNonUniformElect() { return index() % SIZE == 0; }

void main() {
    SubgroupSize(), NumSubgroups(), SubgroupId(), SubgroupLocalInvocationId();
    OpGroupNonUniformElect();
}
