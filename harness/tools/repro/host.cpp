// Runs shader.spv once and compares its output with expected.bin. Written by coopcheck.
// Usage, in the folder with the data: repro [PART OF A DEVICE'S NAME]
#define _CRT_SECURE_NO_WARNINGS
#include <vulkan/vulkan.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

const char* const FOUND_ON = $device;
const uint32_t BUFFERS = $buffers, OUTPUT = $output;
const std::vector<uint32_t> SPECIALIZATION = $constants, SPECIALIZATION_IDS = $constant_ids;
const std::vector<uint32_t> PUSH = $push;
const std::vector<uint32_t> ADDRESSES = $addresses;  // of these bindings follow the push constants
const uint32_t GROUPS[3] = $groups;
const uint32_t SUBGROUP_SIZE = $subgroup_size;  // 0: any
const bool ROBUST = $robust;
const std::string COMPONENT = $component;
long long OFFSET = $offset, PITCH = $pitch;  // of the output matrix, in elements; 0 if it has no rows

[[noreturn]] void stop(const std::string& why, bool is_failure) {
    std::printf("%s\n%s\n", why.c_str(), is_failure ? "RESULT: FAIL" : "RESULT: NOT RUN");
    std::exit(is_failure ? 1 : 2);
}

void check(VkResult result, const char* call) {
    if (result < 0)
        stop(std::string(call) + " returned " + std::to_string(result), result == VK_ERROR_DEVICE_LOST);
}
#define CHECK(call) check(call, #call)

std::vector<char> read_file(const std::string& name) {
    std::ifstream file(name, std::ios::binary);
    if (!file) stop("cannot read " + name, false);
    return {std::istreambuf_iterator<char>(file), {}};
}

VkPhysicalDevice choose_device(VkInstance instance, const char* wanted) {
    uint32_t count = 0;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, nullptr));
    std::vector<VkPhysicalDevice> devices(count);
    CHECK(vkEnumeratePhysicalDevices(instance, &count, devices.data()));
    for (VkPhysicalDevice device : devices) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(device, &properties);
        if (std::strstr(properties.deviceName, wanted ? wanted : FOUND_ON)) return device;
    }
    if (wanted || devices.empty()) stop("no such device", false);
    return devices[0];
}

// Enables every feature that the device has in these structures; robust access only if ROBUST.
VkDevice create_device(VkPhysicalDevice physical, uint32_t family) {
    uint32_t count = 0;
    CHECK(vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, nullptr));
    std::vector<VkExtensionProperties> offered(count);
    CHECK(vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, offered.data()));

    VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
    VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v11};
    VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, &v12};
    VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v13};
    std::vector<const char*> extensions;
    const auto link = [&](auto& structure, const char* name) {
        for (const auto& extension : offered) {
            if (std::strcmp(extension.extensionName, name)) continue;
            extensions.push_back(name);
            structure.pNext = features.pNext;
            features.pNext = &structure;
        }
    };
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR khr{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
    VkPhysicalDeviceCooperativeMatrix2FeaturesNV nv2{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV};
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bf16{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
    VkPhysicalDeviceShaderFloat8FeaturesEXT fp8{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT8_FEATURES_EXT};
    link(khr, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
    link(nv2, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME);
    link(bf16, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
    link(fp8, VK_EXT_SHADER_FLOAT8_EXTENSION_NAME);
    vkGetPhysicalDeviceFeatures2(physical, &features);
    if (!ROBUST) features.features.robustBufferAccess = khr.cooperativeMatrixRobustBufferAccess = VK_FALSE;

    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    const VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queue, 0, nullptr,
                                  uint32_t(extensions.size()), extensions.data()};
    VkDevice device;
    CHECK(vkCreateDevice(physical, &info, nullptr, &device));
    return device;
}

struct Buffer {
    VkBuffer handle;
    char* mapped;
};

Buffer create_buffer(VkPhysicalDevice physical, VkDevice device, const std::vector<char>& contents) {
    Buffer buffer;
    const VkBufferCreateInfo info{
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, contents.size(),
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    CHECK(vkCreateBuffer(device, &info, nullptr, &buffer.handle));

    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties types;
    vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    const VkMemoryPropertyFlags wanted =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t type = 0;  // the specification guarantees one
    while (!(needs.memoryTypeBits >> type & 1) || (types.memoryTypes[type].propertyFlags & wanted) != wanted)
        ++type;

    const VkMemoryAllocateFlagsInfo flags{
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr, VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, &allocation, nullptr, &memory));
    CHECK(vkBindBufferMemory(device, buffer.handle, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void**>(&buffer.mapped)));
    std::memcpy(buffer.mapped, contents.data(), contents.size());
    return buffer;
}

VkPipeline create_pipeline(VkDevice device, VkPipelineLayout layout) {
    const std::vector<char> spirv = read_file("shader.spv");
    const VkShaderModuleCreateInfo source{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                          spirv.size(), reinterpret_cast<const uint32_t*>(spirv.data())};
    std::vector<VkSpecializationMapEntry> entries;
    for (uint32_t i = 0; i < SPECIALIZATION.size(); ++i) entries.push_back({SPECIALIZATION_IDS[i], 4 * i, 4});
    const VkSpecializationInfo constants{uint32_t(entries.size()), entries.data(), 4 * entries.size(),
                                         SPECIALIZATION.data()};
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr, SUBGROUP_SIZE};

    VkComputePipelineCreateInfo info{VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
    info.layout = layout;
    info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                  VK_SHADER_STAGE_COMPUTE_BIT, VK_NULL_HANDLE, "main", &constants};
    if (SUBGROUP_SIZE) {
        info.stage.pNext = &size;
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    CHECK(vkCreateShaderModule(device, &source, nullptr, &info.stage.module));
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
    return pipeline;
}

void dispatch(VkDevice device, uint32_t family, const std::vector<Buffer>& buffers) {
    std::vector<uint32_t> push = PUSH;
    for (uint32_t binding : ADDRESSES) {
        const VkBufferDeviceAddressInfo info{
            VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, buffers[binding].handle};
        const VkDeviceAddress address = vkGetBufferDeviceAddress(device, &info);
        push.insert(push.end(), {uint32_t(address), uint32_t(address >> 32)});
    }

    std::vector<VkDescriptorSetLayoutBinding> bindings;
    for (uint32_t i = 0; i < BUFFERS; ++i)
        bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
    const VkDescriptorSetLayoutCreateInfo set_info{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, BUFFERS, bindings.data()};
    VkDescriptorSetLayout set_layout;
    CHECK(vkCreateDescriptorSetLayout(device, &set_info, nullptr, &set_layout));
    const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, uint32_t(4 * push.size())};
    const VkPipelineLayoutCreateInfo layout_info{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, !push.empty(), &range};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(device, &layout_info, nullptr, &layout));

    const VkDescriptorPoolSize pool_size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, BUFFERS};
    const VkDescriptorPoolCreateInfo pool_info{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &pool_size};
    VkDescriptorSetAllocateInfo set_allocation{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, VK_NULL_HANDLE, 1, &set_layout};
    CHECK(vkCreateDescriptorPool(device, &pool_info, nullptr, &set_allocation.descriptorPool));
    VkDescriptorSet set;
    CHECK(vkAllocateDescriptorSets(device, &set_allocation, &set));
    for (uint32_t i = 0; i < BUFFERS; ++i) {
        const VkDescriptorBufferInfo whole{buffers[i].handle, 0, VK_WHOLE_SIZE};
        const VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, i, 0, 1,
                                         VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, nullptr, &whole};
        vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
    }

    const VkCommandPoolCreateInfo command_pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family};
    VkCommandBufferAllocateInfo command_allocation{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                                   VK_NULL_HANDLE, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    CHECK(vkCreateCommandPool(device, &command_pool, nullptr, &command_allocation.commandPool));
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(device, &command_allocation, &commands));
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    CHECK(vkBeginCommandBuffer(commands, &begin));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, create_pipeline(device, layout));
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
    if (!push.empty()) vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, range.size, push.data());
    vkCmdDispatch(commands, GROUPS[0], GROUPS[1], GROUPS[2]);
    const VkMemoryBarrier to_host{
        VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &to_host, 0, nullptr, 0, nullptr);
    CHECK(vkEndCommandBuffer(commands));

    VkQueue queue;
    vkGetDeviceQueue(device, family, 0, &queue);
    const VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
    CHECK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
}

double as_number(uint32_t bits) {
    if (COMPONENT == "s8") return int8_t(bits);
    if (COMPONENT == "s32") return int32_t(bits);
    if (COMPONENT[0] == 'u') return bits;
    if (COMPONENT == "f16") {
        const int exponent = bits >> 10 & 31, mantissa = bits & 1023;
        const double magnitude = exponent == 31 ? (mantissa ? NAN : INFINITY)
                                 : exponent     ? std::ldexp(1024 + mantissa, exponent - 25)
                                                : std::ldexp(mantissa, -24);
        return bits >> 15 ? -magnitude : magnitude;
    }
    if (COMPONENT == "bf16") bits <<= 16;
    float value;
    std::memcpy(&value, &bits, 4);
    return value;
}

long long count_mismatches(const char* output) {
    const std::vector<char> expected = read_file("expected.bin"), tolerances = read_file("tolerance.bin");
    const long long elements = tolerances.size() / 4, size = expected.size() / elements;
    long long mismatches = 0;
    for (long long i = 0; i < elements; ++i) {
        uint32_t due = 0, got = 0;
        float tolerance;
        std::memcpy(&due, &expected[i * size], size);
        std::memcpy(&got, output + i * size, size);
        std::memcpy(&tolerance, &tolerances[i * 4], 4);
        if (due == got || std::isinf(tolerance) || std::fabs(as_number(got) - as_number(due)) <= tolerance)
            continue;
        if (++mismatches > 8) continue;
        const long long index = i - OFFSET;
        if (PITCH && index >= 0) std::printf("row %lld, column %lld, ", index / PITCH, index % PITCH);
        std::printf("index %lld: expected %.10g (0x%x), got %.10g (0x%x)\n", index, as_number(due), due,
                    as_number(got), got);
    }
    return mismatches;
}

int main(int argc, char** argv) {
    const VkApplicationInfo application{
        VK_STRUCTURE_TYPE_APPLICATION_INFO, nullptr, "repro", 1, nullptr, 0, VK_API_VERSION_1_3};
    const VkInstanceCreateInfo instance_info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application};
    VkInstance instance;
    CHECK(vkCreateInstance(&instance_info, nullptr, &instance));
    const VkPhysicalDevice physical = choose_device(instance, argc > 1 ? argv[1] : nullptr);
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(physical, &properties);
    std::printf("Device: %s\n", properties.deviceName);
    std::fflush(stdout);

    VkQueueFamilyProperties families[16];
    uint32_t family = 0, family_count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &family_count, families);
    while (family + 1 < family_count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT)) ++family;

    const VkDevice device = create_device(physical, family);
    std::vector<Buffer> buffers;
    for (uint32_t i = 0; i < BUFFERS; ++i)
        buffers.push_back(create_buffer(physical, device, read_file("buffer" + std::to_string(i) + ".bin")));
    dispatch(device, family, buffers);

    const long long mismatches = count_mismatches(buffers[OUTPUT].mapped);
    std::printf("%lld mismatches\nRESULT: %s\n", mismatches, mismatches ? "FAIL" : "PASS");
    std::fflush(stdout);
    std::_Exit(mismatches ? 1 : 0);  // the process's end frees everything
}
