// A physical device as plain Python data, in the shape of harness.capabilities.DeviceInfo.
#pragma once

#include <nanobind/nanobind.h>

#include <vulkan/vulkan.hpp>

nanobind::dict describe(vk::PhysicalDevice physical);
