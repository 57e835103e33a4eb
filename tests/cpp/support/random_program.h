// A seeded program of arbitrary calls, valid or not, on a few ciphertexts and plaintexts.
#pragma once

#include "support/differential.h"

namespace tests {

struct ProgramOptions {
    std::uint64_t seed;
    std::size_t steps;
    /// Reading each result finds the first wrong step, but it also makes the device finish its queue each time.
    bool observe_each_step;
    /// Whether the program may use a raw pointer after another call.
    bool keep_pointers;
    /// The program is mostly arithmetic, and reads no word until its end.
    bool is_quiet = false;
};

struct ProgramTrace {
    /// Each is labelled with the step that made it.
    std::vector<fixtures::Snapshot> observations;
    std::size_t exceptions = 0;
    /// The steps that returned although the backend declined a call of theirs.
    std::vector<std::string> declined_steps;
};

/// The steps depend on the options and on the objects' metadata alone, so they are the same on every correct backend.
ProgramTrace run_random_program(Rig &rig, const ProgramOptions &options);

} // namespace tests
