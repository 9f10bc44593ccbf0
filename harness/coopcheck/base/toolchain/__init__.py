"""Finds, or installs, the shader compiler, the Vulkan loader, the drivers and the layers."""
