// The ways to time an operation.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Call = std::function<void()>;

inline double microseconds(Seconds time) {
    return std::chrono::duration<double, std::micro>(time).count();
}

/// One operation with its operands. It has run before, so that its tables, keys and operands are in place.
struct Job {
    Call run;
    Call wait;
    /// Only for the cold mode: the time of one call from the host to the host.
    std::function<Seconds()> time_cold = nullptr;
    /// Only for the thread modes: a call like `run` with a result of its own.
    std::function<Call()> another_run = nullptr;
    /// Only for the touched mode: asks for the raw pointers of the operands and the result.
    Call touch = nullptr;
};

struct Mode {
    enum class Kind { queued, latency, cold, touched, threads };

    std::string name;
    Kind kind;
    unsigned threads = 1;
    /// If not zero, the operands are at the level with this many primes.
    std::size_t limbs = 0;
    /// At least so many independent calls are recorded before they run.
    std::size_t batch = 0;
};

/// Queued and latency, which every job has.
const std::vector<Mode> &resident_modes();
const std::vector<Mode> &all_modes();

struct Pace {
    Seconds batch_time{0.01};
    /// If set, the only batch has exactly this many calls on each thread.
    std::optional<std::size_t> calls;
};

/// Per call, over the batches.
struct Timing {
    Seconds median;
    Seconds fastest;
    Seconds slowest;
    std::size_t calls_per_batch;
};

Timing measure(const Job &job, const Mode &mode, const Pace &pace);

} // namespace bench
