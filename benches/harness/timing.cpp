#include "timing.h"

#include <benchmark/benchmark.h>
#include <sealjet/sealjet.h>

#include <algorithm>
#include <future>

namespace bench {

namespace {

using Clock = std::chrono::steady_clock;

constexpr Seconds slow_call{0.1};
constexpr std::size_t max_calls_per_batch = 2000;

Seconds time_queued(Job &job, std::size_t calls, unsigned /*threads*/) {
    const auto start = Clock::now();
    for (std::size_t call = 0; call < calls; ++call) {
        job.run();
    }
    sealjet::synchronize();
    return Clock::now() - start;
}

Seconds time_latency(Job &job, std::size_t calls, unsigned threads) {
    Seconds total{};
    for (std::size_t call = 0; call < calls; ++call) {
        total += time_queued(job, 1, threads);
    }
    return total;
}

Seconds time_cold(Job &job, std::size_t calls, unsigned /*threads*/) {
    Seconds total{};
    for (std::size_t call = 0; call < calls; ++call) {
        const Inputs inputs = job.host_inputs;
        Outputs outputs;
        const auto start = Clock::now();
        job.operation.run(job.rig, inputs, outputs);
        // Asking for a result's address brings it to the host.
        benchmark::DoNotOptimize(outputs.cipher.data());
        benchmark::DoNotOptimize(outputs.plain.data());
        total += Clock::now() - start;
    }
    return total;
}

Seconds time_threads(Job &job, std::size_t calls, unsigned threads) {
    std::vector<Outputs> outputs(threads);
    std::vector<std::promise<void>> ready(threads);
    std::vector<std::future<void>> workers;
    // Declared after the workers, so that unwinding releases them before it waits for them.
    std::promise<void> start_signal;
    const std::shared_future<void> started = start_signal.get_future();

    workers.reserve(threads);
    for (unsigned thread = 0; thread < threads; ++thread) {
        workers.push_back(std::async(std::launch::async, [&, thread, started] {
            // A thread's first call sets up its queue and its result, which the batch should not include.
            try {
                job.operation.run(job.rig, job.inputs, outputs[thread]);
                ready[thread].set_value();
            } catch (...) {
                ready[thread].set_exception(std::current_exception());
            }
            started.get();
            for (std::size_t call = 0; call < calls; ++call) {
                job.operation.run(job.rig, job.inputs, outputs[thread]);
            }
        }));
    }
    for (auto &worker : ready) {
        worker.get_future().get();
    }
    sealjet::synchronize();

    const auto start = Clock::now();
    start_signal.set_value();
    for (auto &worker : workers) {
        worker.get();
    }
    sealjet::synchronize();
    return Clock::now() - start;
}

} // namespace

const std::vector<Mode> &modes() {
    static const std::vector<Mode> all = {
        {"queued", time_queued},        {"latency", time_latency},        {"cold", time_cold},
        {"threads:1", time_threads, 1}, {"threads:2", time_threads, 2},   {"threads:4", time_threads, 4},
        {"threads:8", time_threads, 8}, {"threads:16", time_threads, 16},
    };
    return all;
}

Timing measure(Job &job, const Mode &mode, Seconds batch_time) {
    const auto per_call = [&](std::size_t calls) {
        return mode.time_batch(job, calls, mode.threads) / static_cast<double>(calls * mode.threads);
    };
    const auto calls_to_fill_batch = [&](Seconds call) {
        const double calls = batch_time / (call * mode.threads);
        return static_cast<std::size_t>(std::clamp(calls, 1.0, static_cast<double>(max_calls_per_batch)));
    };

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
    return {batches[batches.size() / 2], batches.front(), batches.back(), calls * mode.threads};
}

} // namespace bench
