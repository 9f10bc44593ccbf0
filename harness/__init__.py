"""coopcheck: checks Vulkan matrix shaders and drivers element by element."""
