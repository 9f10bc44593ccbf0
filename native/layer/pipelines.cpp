// Shader modules, layouts and compute pipelines.
#include <algorithm>

#include "device.hpp"
#include "spool.hpp"

namespace {

ShaderModule module_from(const VkShaderModuleCreateInfo& info) {
    return {{info.pCode, info.pCode + info.codeSize / 4}};
}

std::string chained_name(const void* chain) {
    const auto* named = in_chain<VkDebugUtilsObjectNameInfoEXT>(
        chain, VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT);
    return named && named->pObjectName ? named->pObjectName : "";
}

ShaderModule module_of(Device& device, const VkPipelineShaderStageCreateInfo& stage) {
    if (const auto module = lookup(device.modules, stage.module)) return *module;
    const auto* given = in_chain<VkShaderModuleCreateInfo>(
        stage.pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    return {given ? module_from(*given).spirv : std::vector<uint32_t>(), chained_name(stage.pNext)};
}

std::vector<Json> constants_of(const VkSpecializationInfo* info) {
    std::vector<Json> constants;
    for (uint32_t i = 0; info && i < info->mapEntryCount; ++i) {
        const auto& each = info->pMapEntries[i];
        const auto value =
            hexadecimal(static_cast<const char*>(info->pData) + each.offset, each.size);
        constants.push_back(Json().add("id", each.constantID).add("value", value));
    }
    return constants;
}

Json robustness_of(const VkComputePipelineCreateInfo& info) {
    const auto type = VK_STRUCTURE_TYPE_PIPELINE_ROBUSTNESS_CREATE_INFO;
    const auto* stated = in_chain<VkPipelineRobustnessCreateInfo>(info.stage.pNext, type);
    if (!stated) stated = in_chain<VkPipelineRobustnessCreateInfo>(info.pNext, type);
    const auto given = stated ? *stated : VkPipelineRobustnessCreateInfo{};
    const char* const names[] = {"default", "off", "robustBufferAccess", "robustBufferAccess2"};
    return Json()
        .add("robustness", names[uint32_t(given.storageBuffers) % std::size(names)])
        .add("uniform_robustness", names[uint32_t(given.uniformBuffers) % std::size(names)]);
}

bool uses_descriptor_buffers(const VkComputePipelineCreateInfo& info) {
    const auto* wide = in_chain<VkPipelineCreateFlags2CreateInfo>(
        info.pNext, VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO);
    return (wide ? wide->flags : info.flags) & VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT;
}

// Logs it before the driver sees it, since the driver's compiler may never return.
std::shared_ptr<Pipeline> announce(Device& device, const VkComputePipelineCreateInfo& info) {
    static uint64_t count = 0;
    const auto& stage = info.stage;
    const auto module = module_of(device, stage);
    const std::string entry = stage.pName ? stage.pName : "main";
    const auto layout = lookup(device.pipeline_layouts, info.layout);
    const auto* required = in_chain<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
        stage.pNext, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    auto details =
        Json()
            .add("device", device.number)
            .add("entry", entry)
            .add("constants", constants_of(stage.pSpecializationInfo))
            .add("subgroup_size", required ? required->requiredSubgroupSize : 0)
            .add("full_subgroups",
                 bool(stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT))
            .merge(robustness_of(info));

    auto pipeline = std::make_shared<Pipeline>();
    pipeline->number = count++;
    for (const uint32_t word : module.spirv) pipeline->identity = mixed(pipeline->identity, word);
    char digits[9];
    std::snprintf(digits, sizeof digits, "%08x", unsigned(pipeline->identity & 0xFFFFFFFF));
    pipeline->uses = reflect(module.spirv, entry);
    auto title = entry == "main" ? pipeline->uses.title : entry;
    if (title.empty()) title = "shader";
    pipeline->name = module.name.empty() ? title + "-" + digits : module.name;
    for (const char c : details.text()) pipeline->identity = mixed(pipeline->identity, uint64_t(c));
    pipeline->push_bytes = layout ? layout->push_bytes : 0;
    if (module.spirv.empty()) pipeline->obstacle = "its pipeline was made without SPIR-V";
    if (!layout) pipeline->obstacle = "it uses descriptor heaps";
    if (uses_descriptor_buffers(info)) pipeline->obstacle = "it uses descriptor buffers";
    if (device.is_group) pipeline->obstacle = "its device is a group of several";

    const auto file = spool().write(
        {{reinterpret_cast<const char*>(module.spirv.data()), 4 * module.spirv.size()}});
    spool().log(
        "pipeline",
        details.add("number", pipeline->number).add("name", pipeline->name).add("file", file));
    return pipeline;
}

HOOK(VkResult, CreateComputePipelines, VkDevice handle, VkPipelineCache cache, uint32_t count,
     const VkComputePipelineCreateInfo* infos, Allocator allocator, VkPipeline* made) {
    auto& device = device_of(handle);
    std::vector<std::shared_ptr<Pipeline>> pipelines;
    {
        const Lock lock;
        for (uint32_t i = 0; i < count; ++i) pipelines.push_back(announce(device, infos[i]));
    }
    const auto result =
        device.next.CreateComputePipelines(handle, cache, count, infos, allocator, made);
    const Lock lock;
    for (uint32_t i = 0; i < count; ++i) {
        if (made[i]) device.pipelines[made[i]] = pipelines[i];
        spool().log("compiled", Json().add("number", pipelines[i]->number));
    }
    return result;
}

HOOK(VkResult, CreateShaderModule, VkDevice handle, const VkShaderModuleCreateInfo* info,
     Allocator allocator, VkShaderModule* made) {
    auto& device = device_of(handle);
    const auto result = device.next.CreateShaderModule(handle, info, allocator, made);
    const Lock lock;
    if (!result) device.modules[*made] = std::make_shared<ShaderModule>(module_from(*info));
    return result;
}

HOOK(VkResult, CreatePipelineLayout, VkDevice handle, const VkPipelineLayoutCreateInfo* info,
     Allocator allocator, VkPipelineLayout* made) {
    auto& device = device_of(handle);
    const auto result = device.next.CreatePipelineLayout(handle, info, allocator, made);
    const Lock lock;
    auto layout = std::make_shared<PipelineLayout>();
    for (uint32_t i = 0; i < info->setLayoutCount; ++i)
        layout->sets.push_back(lookup(device.set_layouts, info->pSetLayouts[i]));
    for (uint32_t i = 0; i < info->pushConstantRangeCount; ++i)
        if (const auto& range = info->pPushConstantRanges[i];
            range.stageFlags & VK_SHADER_STAGE_COMPUTE_BIT)
            layout->push_bytes = std::max(layout->push_bytes, range.offset + range.size);
    if (!result) device.pipeline_layouts[*made] = layout;
    return result;
}

FORGETS(DestroyShaderModule, VkShaderModule, modules)
FORGETS(DestroyPipelineLayout, VkPipelineLayout, pipeline_layouts)
FORGETS(DestroyPipeline, VkPipeline, pipelines)

}  // namespace
