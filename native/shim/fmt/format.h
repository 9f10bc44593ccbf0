// Kompute includes fmt for one message, about push constants of the wrong size. The bridge
// never triggers it, and the Vulkan SDK has no fmt, so this stands in for the library.
#pragma once

#include <string>

namespace fmt {
template <typename... Arguments>
std::string format(const char* text, const Arguments&...) {
    return text;
}
}  // namespace fmt
