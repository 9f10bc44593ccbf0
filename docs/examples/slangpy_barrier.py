"""Two dispatches in one command buffer, of which the second reads what the first wrote.

Run it with `coopcheck capture -o bug/ -- python slangpy_barrier.py`. It needs slangpy.
"""

import numpy as np
import slangpy

SOURCE = """
StructuredBuffer<float> source;
RWStructuredBuffer<float> target;

[shader("compute")]
[numthreads(32, 1, 1)]
void halve(uint3 id : SV_DispatchThreadID) { target[id.x] = 0.5 * source[id.x]; }
"""

device = slangpy.Device(type=slangpy.DeviceType.vulkan)
module = device.load_module_from_source("halve", SOURCE)
kernel = device.create_compute_kernel(device.link_program([module], [module.entry_point("halve")]))
usage = slangpy.BufferUsage.shader_resource | slangpy.BufferUsage.unordered_access
first, second, third = (
    device.create_buffer(data=np.ones(32, np.float32), usage=usage) for _ in range(3)
)

encoder = device.create_command_encoder()
for source, target in ((first, second), (second, third)):
    kernel.dispatch([32, 1, 1], vars={"source": source, "target": target}, command_encoder=encoder)
device.submit_command_buffer(encoder.finish())
print(third.to_numpy().view(np.float32)[0])
