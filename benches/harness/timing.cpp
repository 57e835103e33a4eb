#include "timing.h"

#include "team.h"

#include <algorithm>

namespace bench {

namespace {

constexpr Seconds slow_call{0.1};
constexpr std::size_t max_calls_per_batch = 2000;

/// The wall time of a batch with so many calls on each thread.
using Batch = std::function<Seconds(std::size_t calls)>;

void repeat(const Call &call, std::size_t times) {
    for (std::size_t done = 0; done < times; ++done) {
        call();
    }
}

Seconds time_queued(const Job &job, std::size_t calls) {
    const auto start = Clock::now();
    repeat(job.run, calls);
    job.wait();
    return Clock::now() - start;
}

Batch one_at_a_time(const std::function<Seconds()> &time_call) {
    return [time_call](std::size_t calls) {
        Seconds total{};
        repeat([&] { total += time_call(); }, calls);
        return total;
    };
}

Timing time_batches(const Batch &batch, unsigned threads, const Pace &pace) {
    const auto per_call = [&](std::size_t calls) { return batch(calls) / static_cast<double>(calls * threads); };
    const auto calls_to_fill_batch = [&](Seconds call) {
        const double calls = pace.batch_time / (call * threads);
        return static_cast<std::size_t>(std::clamp(calls, 1.0, static_cast<double>(max_calls_per_batch)));
    };
    if (pace.calls) {
        const Seconds only = per_call(*pace.calls);
        return {only, only, only, *pace.calls * threads};
    }

    const Seconds single = per_call(1);
    std::size_t calls = calls_to_fill_batch(single);
    std::vector<Seconds> batches;
    if (calls > 1) {
        // Queued calls overlap, so a single one overstates their cost. This batch also raises the device's clocks.
        calls = calls_to_fill_batch(per_call(calls));
    } else {
        batches.push_back(single);
    }
    while (batches.size() < (single > slow_call ? 3U : 5U)) {
        batches.push_back(per_call(calls));
    }
    std::sort(batches.begin(), batches.end());
    return {batches[batches.size() / 2], batches.front(), batches.back(), calls * threads};
}

Timing time_touched(const Job &job, const Pace &pace) {
    const Call run_and_touch = [&] {
        job.run();
        job.touch();
    };
    job.touch();
    return time_batches([&](std::size_t calls) { return time_queued({run_and_touch, job.wait}, calls); }, 1, pace);
}

Timing time_threads(const Job &job, unsigned threads, const Pace &pace) {
    std::vector<Call> runs(threads);
    std::generate(runs.begin(), runs.end(), job.another_run);
    Team team(threads);
    const auto batch = [&](std::size_t calls) -> Seconds {
        const auto start = team.run([&](unsigned thread) { repeat(runs[thread], calls); });
        job.wait();
        return Clock::now() - start;
    };
    // A thread's first call sets up its streams and its result, and its second is the first to replace a result.
    batch(2);
    return time_batches(batch, threads, pace);
}

} // namespace

const std::vector<Mode> &resident_modes() {
    static const std::vector<Mode> modes{{"queued", Mode::Kind::queued}, {"latency", Mode::Kind::latency}};
    return modes;
}

const std::vector<Mode> &all_modes() {
    static const std::vector<Mode> modes = [] {
        std::vector<Mode> list = resident_modes();
        list.push_back({"cold", Mode::Kind::cold});
        list.push_back({"touched", Mode::Kind::touched});
        for (const unsigned threads : {1, 2, 4, 8, 16}) {
            list.push_back({"threads:" + std::to_string(threads), Mode::Kind::threads, threads});
        }
        return list;
    }();
    return modes;
}

Timing measure(const Job &job, const Mode &mode, const Pace &pace) {
    switch (mode.kind) {
    case Mode::Kind::latency:
        return time_batches(one_at_a_time([&] { return time_queued(job, 1); }), 1, pace);
    case Mode::Kind::cold:
        return time_batches(one_at_a_time(job.time_cold), 1, pace);
    case Mode::Kind::touched:
        return time_touched(job, pace);
    case Mode::Kind::threads:
        return time_threads(job, mode.threads, pace);
    default:
        return time_batches([&](std::size_t calls) { return time_queued(job, calls); }, 1, pace);
    }
}

} // namespace bench
