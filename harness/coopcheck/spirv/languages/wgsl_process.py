"""The process in which wgpu hands one WGSL shader to lavapipe. wgsl.py starts it, and says why.

It reads its request as JSON from standard input. If wgpu refuses the shader, it prints wgpu's
message and exits with REFUSED.
"""

import ctypes
import json
import sys
from importlib import import_module

REFUSED = 3
FEATURE_PREFIXES = ("shader-", "subgroup", "immediates", "memory-decoration")


def main() -> None:
    request = json.load(sys.stdin)
    for library in request["libraries"]:  # wgpu would look for these by name, and might miss them
        ctypes.CDLL(library)
    wgpu = import_module("wgpu")
    # With "Debug", the SPIR-V has names, line numbers and the source text.
    extras = import_module("wgpu.backends.wgpu_native.extras")
    extras.set_instance_extras(backends=["Vulkan"], flags=["Debug"])

    adapters = wgpu.gpu.enumerate_adapters_sync()
    adapter = next((each for each in adapters if "llvmpipe" in each.info["device"]), None)
    if not adapter:
        sys.exit("lavapipe was not found; `coopcheck run --device lavapipe` installs it")
    features = [name for name in adapter.features if name.startswith(FEATURE_PREFIXES)]
    device = adapter.request_device_sync(required_features=features)
    try:
        module = device.create_shader_module(label=request["name"], code=request["text"])
        stage = {
            "module": module,
            "entry_point": request["entry"],
            "constants": request["overrides"],
        }
        device.create_compute_pipeline(layout="auto", compute=stage)
    except wgpu.GPUError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(REFUSED)


if __name__ == "__main__":
    main()
