// A physical device as plain Python data, in the shape of DeviceInfo. Python adds the features.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <string>
#include <vulkan/vulkan.hpp>

nanobind::dict describe(vk::PhysicalDevice physical, const std::map<std::string, bool>& features);
