// Small Vulkan programs whose fault lies between dispatches or on the host.
//
//   client faulty|fixed [SCENARIO]...   runs these scenarios, by default all, and prints for each
//                                       its name and the number of its dispatches
//   client steps STEP...                runs dispatches such as "scale x y factor=3"
//
// A scenario whose name starts with "ok-" is correct in both variants. The .spv files are read from
// the folder of the program.
#include <cmath>
#include <sstream>

#include "gpu.hpp"

namespace {

bool is_ramp(const Buffer& buffer, float slope, uint32_t count = N) {
    for (uint32_t i = 0; i < count; i++)
        if (buffer.data[i] != slope * (i + 1)) return false;
    return true;
}

// Two doublings through a buffer, with `between` recorded in between.
bool chain(Gpu& gpu, const std::function<void(const Buffer& x, const Buffer& middle)>& between) {
    Buffer x = gpu.ramp(), middle = gpu.buffer(), y = gpu.buffer();
    gpu.run("scale", x, middle);
    between(x, middle);
    gpu.run("scale", middle, y);
    gpu.finish();
    return is_ramp(y, 4);
}

// Each returns whether the result is right.
const std::pair<const char*, bool (*)(Gpu&, bool faulty)> SCENARIOS[] = {
    {"no-barrier",
     [](Gpu& gpu, bool faulty) {
         return chain(gpu, [&](auto&, auto&) {
             if (!faulty) gpu.barrier();
         });
     }},
    {"wrong-buffer",
     [](Gpu& gpu, bool faulty) {
         return chain(gpu, [&](auto& x, auto& middle) { gpu.barrier(faulty ? x : middle); });
     }},
    {"wrong-range",
     [](Gpu& gpu, bool faulty) {  // Elements where bytes are meant.
         return chain(gpu, [&](auto&, auto& middle) { gpu.barrier(middle, faulty ? N : BYTES); });
     }},
    {"two-submits",
     [](Gpu& gpu, bool faulty) {  // The order of submission is no dependency.
         return chain(gpu, [&](auto&, auto&) {
             gpu.submit();
             if (!faulty) gpu.barrier();
         });
     }},
    {"scratch-reuse",
     [](Gpu& gpu, bool faulty) {  // Write after read, which needs only an order.
         Buffer x = gpu.ramp(), scratch = gpu.ramp(5), y = gpu.buffer();
         gpu.run("scale", scratch, y);
         if (!faulty) gpu.barrier(SHADER_ORDER_ONLY, SHADER_ORDER_ONLY);
         gpu.run("scale", x, scratch);
         gpu.finish();
         return is_ramp(y, 10) && is_ramp(scratch, 2);
     }},
    {"overwrite",
     [](Gpu& gpu, bool faulty) {  // Write after write.
         Buffer x = gpu.ramp(), y = gpu.buffer();
         gpu.run("scale", x, y);
         if (!faulty) gpu.barrier();
         gpu.run("scale", x, y, {.factor = 3});
         gpu.finish();
         return is_ramp(y, 3);
     }},
    {"aliased-buffers",
     [](Gpu& gpu, bool faulty) {  // A second buffer on used memory is taken for fresh.
         Buffer x = gpu.ramp(), old = gpu.buffer(), fresh = gpu.buffer(&old);
         gpu.run("scale", x, old);
         gpu.barrier(faulty ? NOTHING : SHADER, SHADER);
         gpu.run("scale", x, fresh, {.factor = 3});
         gpu.finish();
         return is_ramp(fresh, 3);
     }},
    {"indirect-grid",
     [](Gpu& gpu, bool faulty) {  // The barrier does not cover the fetch of the grid.
         Buffer x = gpu.ramp(), grid = gpu.ramp(0), y = gpu.buffer();
         gpu.bind("plan", x, grid);
         gpu.dispatch(1);
         gpu.barrier(SHADER, faulty ? SHADER : INDIRECT);
         gpu.bind("scale", x, y);
         vkCmdDispatchIndirect(gpu.commands, grid.handle, 0);
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"by-address",
     [](Gpu& gpu, bool faulty) {  // no-barrier, on memory that no descriptor names.
         Buffer x = gpu.ramp(), middle = gpu.buffer(), y = gpu.buffer();
         gpu.run("address", x, x, {.x = x.address, .y = middle.address});
         if (!faulty) gpu.barrier();
         gpu.run("address", x, x, {.x = middle.address, .y = y.address});
         gpu.finish();
         return is_ramp(y, 4);
     }},
    {"late-clear",
     [](Gpu& gpu, bool faulty) {  // No barrier between a fill and the shader that adds to it.
         Buffer x = gpu.ramp(), sums = gpu.ramp(7);
         vkCmdFillBuffer(gpu.commands, sums.handle, 0, BYTES, 0);
         if (!faulty) gpu.barrier(TRANSFER, SHADER);
         gpu.run("add", x, sums);
         gpu.finish();
         return is_ramp(sums, 1);
     }},
    {"never-written",
     [](Gpu& gpu, bool faulty) {  // The sums are not cleared.
         Buffer x = gpu.ramp(), sums = gpu.buffer();
         if (!faulty) vkCmdFillBuffer(gpu.commands, sums.handle, 0, BYTES, 0);
         gpu.barrier(TRANSFER, SHADER);
         gpu.run("add", x, sums);
         gpu.finish();
         return is_ramp(sums, 1);
     }},
    {"short-grid",
     [](Gpu& gpu, bool faulty) {  // Rounded down, so the next dispatch reads a stale tail.
         constexpr uint32_t count = 100;
         Buffer x = gpu.ramp(), middle = gpu.ramp(7), y = gpu.buffer();
         gpu.bind("scale", x, middle, {.count = count});
         gpu.dispatch((count + (faulty ? 0 : LOCAL_SIZE - 1)) / LOCAL_SIZE);
         gpu.barrier();
         gpu.run("scale", middle, y, {.count = count});
         gpu.finish();
         return is_ramp(y, 4, count);
     }},
    {"wrong-order",
     [](Gpu& gpu, bool faulty) {  // An update is moved ahead of a reader; no barrier is missing.
         Buffer x = gpu.ramp(), state = gpu.ramp(5), y = gpu.buffer();
         for (bool update : {faulty, !faulty}) {
             update ? gpu.run("add", x, state) : gpu.run("scale", state, y);
             gpu.barrier();
         }
         gpu.finish();
         return is_ramp(y, 10);
     }},
    {"early-read",
     [](Gpu& gpu, bool faulty) {  // The host reads before the fence.
         Buffer x = gpu.ramp(), y = gpu.ramp(0);
         gpu.run("scale", x, y);
         gpu.barrier(SHADER, HOST);
         VkFence fence = gpu.submit();
         if (!faulty) gpu.wait(fence);
         return is_ramp(y, 2);
     }},
    {"no-host-barrier",
     [](Gpu& gpu, bool faulty) {  // A fence alone does not make stores visible to the host.
         Buffer x = gpu.ramp(), y = gpu.buffer();
         gpu.run("scale", x, y);
         if (!faulty) gpu.barrier(SHADER, HOST);
         gpu.wait(gpu.submit());
         return is_ramp(y, 2);
     }},
    {"staging-reuse",
     [](Gpu& gpu, bool faulty) {  // The host refills the source of a copy in flight.
         Buffer staging = gpu.ramp(), x = gpu.buffer(), y = gpu.buffer();
         gpu.run("scale", gpu.ramp(), gpu.buffer());  // Earlier work, which delays the copy.
         VkBufferCopy all{0, 0, BYTES};
         vkCmdCopyBuffer(gpu.commands, staging.handle, x.handle, 1, &all);
         gpu.barrier(TRANSFER, SHADER);
         gpu.run("scale", x, y);
         VkFence fence = gpu.submit();
         if (!faulty) gpu.wait(fence);
         std::memset(staging.data, 0, BYTES);
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"input-reuse",
     [](Gpu& gpu, bool faulty) {  // The same, on a buffer that the shader reads itself.
         Buffer x = gpu.ramp(), y = gpu.buffer();
         gpu.run("scale", x, y);
         VkFence fence = gpu.submit();
         if (!faulty) gpu.wait(fence);
         std::memset(x.data, 0, BYTES);
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"aliased-bindings",
     [](Gpu& gpu, bool faulty) {  // In place, though not element by element.
         Buffer x = gpu.ramp(), y = faulty ? x : gpu.buffer();
         gpu.run("reverse", x, y);
         gpu.finish();
         return y.data[0] == N && y.data[N - 1] == 1;
     }},
    {"short-range",
     [](Gpu& gpu, bool faulty) {  // The descriptor ends before the data does.
         Buffer x = gpu.ramp(), y = gpu.buffer();
         x.range = faulty ? BYTES / 2 : BYTES;
         gpu.run("scale", x, y);
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"short-push",
     [](Gpu& gpu, bool faulty) {  // The last constant is never pushed.
         Buffer x = gpu.ramp(), y = gpu.buffer();
         gpu.bind("scale", x, y, {}, faulty ? offsetof(Push, factor) : sizeof(Push));
         gpu.dispatch(N / LOCAL_SIZE);
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"huge-grid",
     [](Gpu& gpu, bool faulty) {  // Legal on a device that allows this many workgroups.
         constexpr uint32_t groups = 65536;
         Buffer x = gpu.ramp(), y = gpu.buffer();
         gpu.bind("scale", x, y);
         gpu.dispatch(faulty ? groups : std::min(groups, gpu.most_groups()));
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"second-version",
     [](Gpu& gpu, bool faulty) {
         return chain(gpu, [&](auto&, auto&) { gpu.barrier2(SHADER, faulty ? TRANSFER : SHADER); });
     }},
    {"in-secondary",
     [](Gpu& gpu, bool faulty) {
         return chain(gpu, [&](auto&, auto&) {
             gpu.secondary([&] { gpu.barrier(faulty ? TRANSFER : SHADER); });
         });
     }},
    {"early-event",
     [](Gpu& gpu, bool faulty) {  // The event is set before the write.
         VkEvent event = gpu.event();
         if (faulty) vkCmdSetEvent(gpu.commands, event, SHADER.stage);
         return chain(gpu, [&](auto&, auto&) {
             if (!faulty) vkCmdSetEvent(gpu.commands, event, SHADER.stage);
             VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, SHADER.mask,
                                 SHADER.mask};
             vkCmdWaitEvents(gpu.commands, 1, &event, SHADER.stage, SHADER.stage, 1, &all, 0,
                             nullptr, 0, nullptr);
         });
     }},
    {"semaphore-stage",
     [](Gpu& gpu, bool faulty) {  // Only transfers wait for the semaphore.
         return chain(gpu, [&](auto&, auto&) {
             VkSemaphore semaphore = gpu.semaphore();
             gpu.submit(semaphore);
             gpu.submit(nullptr, semaphore, (faulty ? TRANSFER : SHADER).stage);
         });
     }},
    {"ok-halves",
     [](Gpu& gpu, bool) {  // Both bind the whole buffer, and no barrier is needed.
         Buffer x = gpu.ramp(), y = gpu.buffer();
         for (uint32_t first : {0u, N / 2})
             gpu.run("scale", x, y, {.count = N / 2, .first = first});
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"ok-halves-submits",
     [](Gpu& gpu, bool) {
         Buffer x = gpu.ramp(), y = gpu.buffer();
         for (uint32_t first : {0u, N / 2}) {
             gpu.run("scale", x, y, {.count = N / 2, .first = first});
             gpu.submit();
         }
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"ok-interleaved",
     [](Gpu& gpu, bool) {
         Buffer x = gpu.ramp(), y = gpu.buffer();
         for (uint32_t first : {0, 1})
             gpu.run("scale", x, y, {.count = N / 2, .first = first, .step = 2});
         gpu.finish();
         return is_ramp(y, 2);
     }},
    {"ok-other-half",
     [](Gpu& gpu, bool) {  // One writes the upper half while the next reads the lower.
         Buffer x = gpu.ramp(), arena = gpu.ramp(), y = gpu.buffer();
         gpu.run("scale", x, arena, {.count = N / 2, .first = N / 2});
         gpu.run("scale", arena, y, {.count = N / 2});
         gpu.finish();
         return is_ramp(y, 2, N / 2);
     }},
    {"ok-atomics",
     [](Gpu& gpu, bool) {
         Buffer x = gpu.ramp(), total = gpu.ramp(0);
         gpu.run("tally", x, total);
         gpu.run("tally", x, total);
         gpu.finish();
         uint32_t sum;
         std::memcpy(&sum, total.data, sizeof sum);
         return sum == N * (N + 1);
     }},
    {"ok-in-place",
     [](Gpu& gpu, bool) {
         Buffer x = gpu.ramp();
         gpu.run("scale", x, x);
         gpu.finish();
         return is_ramp(x, 2);
     }},
    {"ok-padding",
     [](Gpu& gpu, bool) {  // Never-written memory is loaded, and reaches no output.
         Buffer x = gpu.ramp(), middle = gpu.buffer(), y = gpu.buffer();
         gpu.run("scale", x, middle, {.count = 100});
         gpu.barrier();
         gpu.run("padded", middle, y, {.count = 100});
         gpu.finish();
         return is_ramp(y, 2, 100);
     }},
};

// A buffer is made when it is first named. If its name starts with "in", the host fills it with a
// wave that depends on the name, and otherwise with sevens.
void run_steps(Gpu& gpu, const std::vector<std::string>& steps) {
    std::map<std::string, Buffer> buffers;
    const auto named = [&](const std::string& name) {
        if (!buffers.contains(name)) {
            float* data = (buffers[name] = gpu.buffer()).data;
            for (uint32_t i = 0; i < N; i++)
                data[i] = name.starts_with("in") ? std::sin(float(i * (i + name.back()))) : 7;
        }
        return buffers[name];
    };
    for (const auto& step : steps) {
        std::istringstream words(step);
        std::string shader, x_name, y_name, key;
        words >> shader >> x_name >> y_name;
        std::map<std::string, float> given{
            {"count", N}, {"factor", 2}, {"groups", N / LOCAL_SIZE}, {"constant", 1}};
        while (std::getline(words >> std::ws, key, '=')) words >> given[key];
        Buffer x = named(x_name), y = named(y_name);
        x.offset = VkDeviceSize(given["from"]);
        y.offset = VkDeviceSize(given["to"]);
        if (shader == "copy") {
            VkBufferCopy all{0, 0, BYTES};
            gpu.barrier(SHADER, TRANSFER);
            vkCmdCopyBuffer(gpu.commands, x.handle, y.handle, 1, &all);
            gpu.barrier(TRANSFER, SHADER);
            continue;
        }
        gpu.constant = uint32_t(given["constant"]);
        gpu.bind(shader, x, y,
                 {.count = uint32_t(given["count"]),
                  .factor = given["factor"],
                  .x = x.address,
                  .y = y.address});
        gpu.dispatch(uint32_t(given["groups"]));
        gpu.barrier();
    }
    gpu.finish();
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    const auto folder = std::filesystem::path(argv[0]).parent_path();
    const std::string mode = argv[1];
    const std::vector<std::string> rest(argv + 2, argv + argc);
    if (mode == "steps") {
        Gpu gpu(folder);
        run_steps(gpu, rest);
        return 0;
    }
    for (const auto& [name, scenario] : SCENARIOS) {
        if (!rest.empty() && std::find(rest.begin(), rest.end(), name) == rest.end()) continue;
        Gpu gpu(folder);
        const bool is_right = scenario(gpu, mode == "faulty");
        std::printf("scenario %s %u %s\n", name, gpu.dispatches, is_right ? "right" : "wrong");
    }
    return 0;
}
