// The ways to time an operation.
#pragma once

#include "operations.h"

#include <chrono>
#include <string>
#include <vector>

namespace bench {

using Seconds = std::chrono::duration<double>;

/// One operation with its operands.
struct Job {
    const fixtures::Rig &rig;
    const Operation &operation;
    /// Never used in a call, so that they and their copies are on the host.
    const Inputs &host_inputs;
    Inputs inputs;
    Outputs outputs;

    void run() { operation.run(rig, inputs, outputs); }
};

struct Mode {
    std::string name;
    /// The wall time of a batch of `calls` calls on each thread.
    Seconds (*time_batch)(Job &, std::size_t calls, unsigned threads);
    unsigned threads = 1;
};

const std::vector<Mode> &modes();

/// Per call, over the batches.
struct Timing {
    Seconds median;
    Seconds fastest;
    Seconds slowest;
    std::size_t calls_per_batch;
};

/// The job must have run before, so that its tables, keys and operands are in place.
Timing measure(Job &job, const Mode &mode, Seconds batch_time);

} // namespace bench
