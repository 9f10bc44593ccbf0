#include "spool.hpp"

#include <chrono>
#include <cstdlib>
#include <sstream>
#include <thread>

namespace {

constexpr uint64_t MAX_UNREAD_BYTES = 512 << 20;
constexpr auto PARENTS_PATIENCE = std::chrono::seconds(120);

std::FILE* open_file(const std::filesystem::path& path, const std::string& mode) {
#ifdef _WIN32
    return _wfopen(path.c_str(), std::wstring(mode.begin(), mode.end()).c_str());
#else
    return std::fopen(path.c_str(), mode.c_str());
#endif
}

std::filesystem::path spool_folder() {
#ifdef _WIN32
    const auto* named = _wgetenv(L"COOPCHECK_SPOOL");
#else
    const auto* named = std::getenv("COOPCHECK_SPOOL");
#endif
    return named ? std::filesystem::path(named) : std::filesystem::path();
}

Settings read_settings(std::FILE* file) {
    Settings settings;
    for (char line[1024]; std::fgets(line, sizeof line, file);) {
        std::istringstream words(line);
        std::string key;
        words >> key >> std::ws;
        if (key == "per-shape") words >> settings.per_shape;
        if (key == "range") words >> settings.first >> settings.last;
        if (key == "pattern") std::getline(words, settings.patterns.emplace_back());
        if (key == "limits")
            words >> settings.max_dispatch_bytes >> settings.max_staging_bytes >>
                settings.max_address_bytes >> settings.ample_staging_bytes;
        if (uint32_t number; key == "format" && words >> number)
            words >> settings.formats[number].bytes >> settings.formats[number].name;
    }
    return settings;
}

bool is_there(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
}

}  // namespace

Spool::Spool() : folder_(spool_folder()) {
    std::FILE* file = folder_.empty() ? nullptr : open_file(folder_ / "settings", "rb");
    if (file) {
        settings = read_settings(file);
        std::fclose(file);
        // The program's children have the layer too. Each takes the first free number.
        for (int number = 0; !log_ && number < 10000; ++number) {
            process_ = std::to_string(number);
            log_ = open_file(folder_ / (process_ + ".log"), "wbx");
        }
    }
    stopped_ = !log_;
}

void Spool::log(const char* event, const Json& details) {
    if (!log_) return;
    const auto line = Json().add("event", event).merge(details).text() + "\n";
    std::fwrite(line.data(), 1, line.size(), log_);
    std::fflush(log_);
}

std::string Spool::write(const std::vector<std::string_view>& parts) {
    wait_for_parent();
    if (stopped_) return "";
    const auto name = process_ + "-" + std::to_string(files_++) + ".bin";
    std::FILE* file = open_file(folder_ / name, "wb");
    bool is_whole = file;
    uint64_t size = 0;
    for (const auto& part : parts) {
        is_whole = is_whole && std::fwrite(part.data(), 1, part.size(), file) == part.size();
        size += part.size();
    }
    if ((file && std::fclose(file)) || !is_whole) {
        std::error_code ignored;
        std::filesystem::remove(folder_ / name, ignored);
        log("full", {});
        stopped_ = true;
        return "";
    }
    unread_.emplace_back(name, size);
    unread_bytes_ += size;
    return name;
}

bool Spool::is_stopped() { return stopped_ = stopped_ || is_there(folder_ / "stop"); }

void Spool::wait_for_parent() {
    const auto deadline = std::chrono::steady_clock::now() + PARENTS_PATIENCE;
    while (!is_stopped() && unread_bytes_ > MAX_UNREAD_BYTES) {
        if (is_there(folder_ / unread_.front().first)) {
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
            stopped_ = std::chrono::steady_clock::now() > deadline;
        } else {
            unread_bytes_ -= unread_.front().second;
            unread_.pop_front();
        }
    }
}

Spool& spool() {
    static auto* instance = new Spool;  // never destroyed: the watcher may outlive `main`
    return *instance;
}
