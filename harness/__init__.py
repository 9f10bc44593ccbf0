"""coopcheck: checks Vulkan matrix shaders and drivers element by element."""

import sys

from harness import moved

sys.meta_path.insert(0, moved.Finder())
