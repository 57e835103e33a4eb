// The published algorithms that sealjet is compared with. None of them is part of the library.
#pragma once

#include "problem.h"
#include "program.h"

#include <string>
#include <vector>

namespace algorithms {

struct Limits {
    unsigned min_log_degree;
    unsigned max_log_degree;
    unsigned max_modulus_bits = 62;
};

struct Algorithm {
    Task task;
    std::string name;
    Limits limits;
    void (*build)(const Problem &, Program &);
    Layout layout = Layout::consecutive;

    bool takes(const Size &size) const;
};

struct Backend {
    std::string name;
    std::vector<Algorithm> algorithms;
    /// Throws std::runtime_error with the reason if this host has no such machine.
    std::unique_ptr<Machine> (*open)(int gpu_ordinal);
};

Backend cpu_backend();
Backend emulated_backend();
Backend cuda_backend();

/// Runs the program, and throws std::runtime_error unless its result is the problem's answer.
void verify(const Algorithm &algorithm, const Problem &problem, const Program &program);

} // namespace algorithms
