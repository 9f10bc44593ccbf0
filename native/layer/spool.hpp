// The folder through which the layer talks to `coopcheck capture`.
//
// The layer reads `settings`, writes raw contents to files, and then names them in a line of its
// process's log. The parent compresses and deletes them, and creates `stop` at the size cap.
// Nothing is buffered, so whatever was logged survives the program.
#pragma once

#include <cstdint>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "json.hpp"

struct TexelFormat {
    uint32_t bytes = 0;
    std::string name;
};

struct Settings {
    uint64_t per_shape = 0;  // 0 takes them all
    uint64_t first = 0, last = UINT64_MAX;
    uint64_t max_dispatch_bytes = 0, max_staging_bytes = 0, max_address_bytes = 0;
    uint64_t ample_staging_bytes = 0;  // beyond this, large slots are used again
    std::vector<std::string> patterns;
    std::map<uint32_t, TexelFormat> formats;
};

class Spool {
  public:
    Spool();

    void log(const char* event, const Json& details);
    // Returns the file's name, or nothing if the disk is full.
    std::string write(const std::vector<std::string_view>& parts);
    bool is_stopped();

    Settings settings;

  private:
    void wait_for_parent();

    std::filesystem::path folder_;
    std::string process_;
    std::FILE* log_ = nullptr;
    uint64_t files_ = 0, unread_bytes_ = 0;
    std::deque<std::pair<std::string, uint64_t>> unread_;
    bool stopped_ = false;
};

Spool& spool();
