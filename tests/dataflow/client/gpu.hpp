// Just enough of Vulkan for small programs with two buffers to each dispatch.
#pragma once

#include <vulkan/vulkan.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

constexpr uint32_t N = 128, LOCAL_SIZE = 32;
constexpr VkDeviceSize BYTES = N * sizeof(float);

inline void check(VkResult result) {
    if (result == VK_SUCCESS) return;
    std::fprintf(stderr, "client: Vulkan error %d\n", result);
    std::exit(2);
}

struct Buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    float* data;
    VkDeviceAddress address;
    VkDeviceSize offset = 0, range = VK_WHOLE_SIZE;  // What a descriptor binds.
};

struct Push {
    uint32_t count = N, first = 0, step = 1;
    float factor = 2;
    VkDeviceAddress x = 0, y = 0;
};

struct Access {
    VkPipelineStageFlags stage;
    VkAccessFlags mask;
};
constexpr Access NOTHING{VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0};
constexpr Access SHADER{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                        VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
constexpr Access SHADER_ORDER_ONLY{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0};
constexpr Access TRANSFER{VK_PIPELINE_STAGE_TRANSFER_BIT,
                          VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Access INDIRECT{VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT, VK_ACCESS_INDIRECT_COMMAND_READ_BIT};
constexpr Access HOST{VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT};

// One queue, with a command buffer that is always being recorded. All memory is mapped and
// coherent.
class Gpu {
public:
    VkCommandBuffer commands;
    uint32_t dispatches = 0;
    uint32_t constant = 1;  // The specialization constant 0 of the next shader that is bound.

    explicit Gpu(std::filesystem::path shaders) : shaders_(std::move(shaders)) {
        VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = VK_API_VERSION_1_3};
        VkInstanceCreateInfo instance{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                      .pApplicationInfo = &application};
        check(vkCreateInstance(&instance, nullptr, &instance_));
        uint32_t one = 1;
        if (vkEnumeratePhysicalDevices(instance_, &one, &physical_) < 0 || one == 0)
            check(VK_ERROR_INITIALIZATION_FAILED);

        float priority = 1;
        VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
        VkPhysicalDeviceVulkan13Features features13{
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
            .synchronization2 = true,
            .maintenance4 = true};
        VkPhysicalDeviceVulkan12Features features12{
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
            .pNext = &features13,
            .timelineSemaphore = true,
            .bufferDeviceAddress = true};
        VkDeviceCreateInfo device{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &features12,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue};
        check(vkCreateDevice(physical_, &device, nullptr, &device_));
        vkGetDeviceQueue(device_, 0, 0, &queue_);

        VkDescriptorSetLayoutBinding bindings[] = {
            {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT},
            {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT}};
        set_layout_ = make(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                           {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                            .bindingCount = 2,
                            .pBindings = bindings});
        VkPushConstantRange push{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Push)};
        layout_ = make(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                       {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                        .setLayoutCount = 1,
                        .pSetLayouts = &set_layout_,
                        .pushConstantRangeCount = 1,
                        .pPushConstantRanges = &push});
        VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 128};
        sets_ = make(vkCreateDescriptorPool, vkDestroyDescriptorPool,
                     {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                      .maxSets = 64,
                      .poolSizeCount = 1,
                      .pPoolSizes = &size});
        pool_ = make(vkCreateCommandPool, vkDestroyCommandPool,
                     {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO});
        begin();
    }

    ~Gpu() {
        vkDeviceWaitIdle(device_);
        for (auto undo = cleanup_.rbegin(); undo != cleanup_.rend(); ++undo) (*undo)();
        vkDestroyDevice(device_, nullptr);
        vkDestroyInstance(instance_, nullptr);
    }

    // N floats that nothing has written; or a second VkBuffer on the memory of `shared`.
    Buffer buffer(const Buffer* shared = nullptr) {
        Buffer made = shared ? *shared : Buffer{};
        made.handle = make(
            vkCreateBuffer, vkDestroyBuffer,
            {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
             .size = BYTES,
             .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                      VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                      VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT});
        VkMemoryRequirements needs;
        vkGetBufferMemoryRequirements(device_, made.handle, &needs);
        if (!shared) {
            VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
            made.memory = make(vkAllocateMemory, vkFreeMemory,
                               {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                host_type(needs.memoryTypeBits)});
            check(vkMapMemory(device_, made.memory, 0, VK_WHOLE_SIZE, 0,
                              reinterpret_cast<void**>(&made.data)));
        }
        check(vkBindBufferMemory(device_, made.handle, made.memory, 0));
        VkBufferDeviceAddressInfo address{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                          .buffer = made.handle};
        made.address = vkGetBufferDeviceAddress(device_, &address);
        return made;
    }

    // slope * (1, 2, ... N), written by the host.
    Buffer ramp(float slope = 1) {
        Buffer made = buffer();
        for (uint32_t i = 0; i < N; i++) made.data[i] = slope * (i + 1);
        return made;
    }

    void bind(const std::string& shader, const Buffer& x, const Buffer& y, Push push = {},
              uint32_t pushed = sizeof(Push)) {
        VkDescriptorSet set;
        VkDescriptorSetAllocateInfo allocate{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             nullptr, sets_, 1, &set_layout_};
        check(vkAllocateDescriptorSets(device_, &allocate, &set));
        VkDescriptorBufferInfo buffers[] = {{x.handle, x.offset, x.range},
                                            {y.handle, y.offset, y.range}};
        for (uint32_t binding : {0, 1}) {
            VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                       .dstSet = set,
                                       .dstBinding = binding,
                                       .descriptorCount = 1,
                                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       .pBufferInfo = &buffers[binding]};
            vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);
        }
        dispatches++;
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline(shader));
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set, 0,
                                nullptr);
        vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed, &push);
    }

    void dispatch(uint32_t groups) { vkCmdDispatch(commands, groups, 1, 1); }

    void run(const std::string& shader, const Buffer& x, const Buffer& y, Push push = {}) {
        bind(shader, x, y, push);
        dispatch((push.count + LOCAL_SIZE - 1) / LOCAL_SIZE);
    }

    void barrier(Access from = SHADER, Access to = SHADER) {
        VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, from.mask, to.mask};
        vkCmdPipelineBarrier(commands, from.stage, to.stage, 0, 1, &all, 0, nullptr, 0, nullptr);
    }

    void barrier(const Buffer& buffer, VkDeviceSize bytes = BYTES) {
        VkBufferMemoryBarrier one{VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                  nullptr,
                                  SHADER.mask,
                                  SHADER.mask,
                                  VK_QUEUE_FAMILY_IGNORED,
                                  VK_QUEUE_FAMILY_IGNORED,
                                  buffer.handle,
                                  0,
                                  bytes};
        vkCmdPipelineBarrier(commands, SHADER.stage, SHADER.stage, 0, 0, nullptr, 1, &one, 0,
                             nullptr);
    }

    void barrier2(Access from, Access to) {
        VkMemoryBarrier2 all{
            VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, nullptr, from.stage, from.mask, to.stage, to.mask};
        VkDependencyInfo info{.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                              .memoryBarrierCount = 1,
                              .pMemoryBarriers = &all};
        vkCmdPipelineBarrier2(commands, &info);
    }

    VkEvent event() {
        return make(vkCreateEvent, vkDestroyEvent, {.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO});
    }

    VkSemaphore semaphore() {
        return make(vkCreateSemaphore, vkDestroySemaphore,
                    {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO});
    }

    // Records `work` in a secondary command buffer, and executes that.
    void secondary(const std::function<void()>& work) {
        VkCommandBuffer primary = commands;
        begin(VK_COMMAND_BUFFER_LEVEL_SECONDARY);
        work();
        check(vkEndCommandBuffer(commands));
        vkCmdExecuteCommands(primary, 1, &commands);
        commands = primary;
    }

    VkFence submit(VkSemaphore signal = nullptr, VkSemaphore wait = nullptr,
                   VkPipelineStageFlags waiting = 0) {
        VkFence fence =
            make(vkCreateFence, vkDestroyFence, {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
        check(vkEndCommandBuffer(commands));
        VkSubmitInfo work{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .waitSemaphoreCount = wait != nullptr,
                          .pWaitSemaphores = &wait,
                          .pWaitDstStageMask = &waiting,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = signal != nullptr,
                          .pSignalSemaphores = &signal};
        check(vkQueueSubmit(queue_, 1, &work, fence));
        begin();
        return fence;
    }

    void wait(VkFence fence) { check(vkWaitForFences(device_, 1, &fence, true, UINT64_MAX)); }

    // Runs what is recorded, and lets the host read what its shaders wrote.
    void finish() {
        barrier(SHADER, HOST);
        wait(submit());
    }

    uint32_t most_groups() const {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(physical_, &properties);
        return properties.limits.maxComputeWorkGroupCount[0];
    }

private:
    template <class Info, class Handle>
    Handle make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const Info& info) {
        Handle handle;
        check(create(device_, &info, nullptr, &handle));
        cleanup_.push_back([=, this] { destroy(device_, handle, nullptr); });
        return handle;
    }

    uint32_t host_type(uint32_t allowed) const {
        constexpr VkMemoryPropertyFlags wanted =
            VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
        VkPhysicalDeviceMemoryProperties memory;
        vkGetPhysicalDeviceMemoryProperties(physical_, &memory);
        uint32_t type = 0;  // Vulkan promises that there is one.
        while (!(allowed >> type & 1) ||
               (memory.memoryTypes[type].propertyFlags & wanted) != wanted)
            type++;
        return type;
    }

    VkPipeline pipeline(const std::string& shader) {
        VkPipeline& made = pipelines_[shader + std::to_string(constant)];
        if (made) return made;
        auto path = shaders_ / (shader + ".spv");
        std::vector<uint32_t> code(std::filesystem::file_size(path) / 4);
        std::ifstream(path, std::ios::binary)
            .read(reinterpret_cast<char*>(code.data()), code.size() * 4);
        VkShaderModule module = make(vkCreateShaderModule, vkDestroyShaderModule,
                                     {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = code.size() * 4,
                                      .pCode = code.data()});
        VkSpecializationMapEntry entry{0, 0, sizeof constant};
        VkSpecializationInfo constants{1, &entry, sizeof constant, &constant};
        VkComputePipelineCreateInfo info{
            .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
            .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                      .module = module,
                      .pName = "main",
                      .pSpecializationInfo = &constants},
            .layout = layout_};
        check(vkCreateComputePipelines(device_, VK_NULL_HANDLE, 1, &info, nullptr, &made));
        cleanup_.push_back([this, handle = made] { vkDestroyPipeline(device_, handle, nullptr); });
        return made;
    }

    void begin(VkCommandBufferLevel level = VK_COMMAND_BUFFER_LEVEL_PRIMARY) {
        VkCommandBufferAllocateInfo allocate{
            .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
            .commandPool = pool_,
            .level = level,
            .commandBufferCount = 1};
        check(vkAllocateCommandBuffers(device_, &allocate, &commands));
        VkCommandBufferInheritanceInfo inherited{
            .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
        VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .pInheritanceInfo = &inherited};
        check(vkBeginCommandBuffer(commands, &info));
    }

    std::filesystem::path shaders_;
    VkInstance instance_;
    VkPhysicalDevice physical_;
    VkDevice device_;
    VkQueue queue_;
    VkDescriptorSetLayout set_layout_;
    VkPipelineLayout layout_;
    VkDescriptorPool sets_;
    VkCommandPool pool_;
    std::map<std::string, VkPipeline> pipelines_;
    std::vector<std::function<void()>> cleanup_;
};
