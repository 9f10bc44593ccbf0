"""Shrinks a failure, and packs it into a folder that needs nothing but the Vulkan SDK."""
