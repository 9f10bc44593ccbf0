// The loader, the Vulkan instance, and what the validation layer says about them.
#pragma once

#include <mutex>
#include <string>
#include <vector>
#include <vulkan/vulkan.hpp>

// One per process, because the table of Vulkan functions is global. It is never destroyed: the
// worker exits instead, which is also the only way out of a hung or lost device.
class Instance {
  public:
    Instance(const std::string& loader, bool validate);

    std::vector<vk::PhysicalDevice> physical_devices() const;
    std::vector<std::string> take_messages();
    void add_message(const char* text);

  private:
    vk::Instance instance_;
    std::mutex mutex_;
    std::vector<std::string> messages_;
};
