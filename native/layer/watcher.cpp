#include "watcher.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "hooks.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif

namespace {

constexpr auto TICK = std::chrono::milliseconds(20);
constexpr int TICKS_TO_SAVE = 500;

std::atomic<bool> is_in_flight{false}, is_exiting{false};
std::atomic<uint64_t> alarms{0}, alarms_served{0};

void watch() {
    for (;; std::this_thread::sleep_for(TICK)) {
        const auto raised = alarms.load();
        if (is_in_flight) {
            const Lock lock;
            if (is_exiting) return;
            collect(raised > alarms_served ? Urgency::AT_ONCE : Urgency::WATCHING);
        }
        alarms_served = raised;
    }
}

// Safe in a signal handler, where nothing may be locked or allocated: the thread does the work.
void raise_alarm() {
    const auto own = ++alarms;
    for (int tick = 0; tick < TICKS_TO_SAVE && is_in_flight && !is_exiting && alarms_served < own;
         ++tick)
        std::this_thread::sleep_for(TICK);
}

#ifdef _WIN32

LPTOP_LEVEL_EXCEPTION_FILTER programs_filter;

LONG WINAPI on_crash(EXCEPTION_POINTERS* exception) {
    raise_alarm();
    return programs_filter ? programs_filter(exception) : EXCEPTION_CONTINUE_SEARCH;
}

void start() {
    HMODULE self;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       reinterpret_cast<LPCWSTR>(&start), &self);
    programs_filter = SetUnhandledExceptionFilter(on_crash);
    std::thread(watch).detach();
}

#else

struct sigaction programs_actions[NSIG];

void on_crash(int number, siginfo_t* info, void* context) {
    raise_alarm();
    const auto& action = programs_actions[number];
    const bool is_default = action.sa_handler == SIG_DFL;
    if (is_default || action.sa_flags & SA_RESETHAND) std::signal(number, SIG_DFL);
    if (is_default) return void(std::raise(number));
    action.sa_flags& SA_SIGINFO ? action.sa_sigaction(number, info, context)
                                : action.sa_handler(number);
}

void start() {
    for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
        sigaction(number, nullptr, &programs_actions[number]);
        auto action = programs_actions[number];
        if (action.sa_handler == SIG_IGN) continue;
        action.sa_sigaction = on_crash;
        action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
        sigaction(number, &action, nullptr);
    }
    // The program's signals are for its own threads.
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    std::thread(watch).detach();
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    // A forked child has no watcher, and must leave its parent's log alone.
    pthread_atfork(nullptr, nullptr, [] { is_exiting = true; });
    std::atexit([] {
        if (!is_exiting.exchange(true)) collect(Urgency::AT_ONCE);
    });
}

#endif

}  // namespace

void start_watcher() {
    static std::once_flag once;
    std::call_once(once, start);
}

void set_busy(bool is_busy) { is_in_flight = is_busy; }

bool is_crashing() { return alarms > alarms_served; }
