"""What HLSL, Slang and WGSL each need on their way to SPIR-V. GLSL needs only shaderc."""
