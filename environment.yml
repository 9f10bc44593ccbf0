# What ./dev installs. base/toolchain/cache.py lists the run-time part for pip installs.
channels:
  - conda-forge
  - nodefaults
# The release of lavapipe is fixed, because some tests diagnose its real faults.
dependencies:
  - python=3.12
  - pip
  - cmake
  - ninja
  - libvulkan-headers>=1.4.321
  - libvulkan-loader>=1.4
  - mesa-lavapipe=26.2
  - shaderc>=2025.1
  - spirv-tools
  - vulkan-validation-layers>=1.4.321
