"""Runs tasks in processes that may crash or hang. It knows nothing of Vulkan."""
