#version 460
// groups = [2]
#define SIZE 32
#include "prelude.glsl"

layout(binding = 3) coherent buffer Flags { float unused[128]; uint done; };
void main() {
    y[i] = x[i];
    if (l != 0) return;
    z[gl_WorkGroupID.x] = x[i];  // related
    const int order = EITHER(gl_SemanticsRelaxed, gl_SemanticsAcquireRelease);
    const int memory = EITHER(gl_StorageSemanticsNone, gl_StorageSemanticsBuffer);
    if (atomicAdd(done, 1, gl_ScopeDevice, memory, order) == 1) {
        z[2] = z[0] + z[1];  // buffer-race
    }
}
