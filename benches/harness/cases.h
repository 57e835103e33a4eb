// The cases and their selection by name.
#pragma once

#include "operations.h"
#include "options.h"
#include "timing.h"

#include <string>
#include <vector>

namespace bench {

struct Case {
    std::string backend;
    seal::scheme_type scheme;
    const fixtures::ParameterSet *set;
    const Operation *operation;
    Mode mode;

    std::string name() const;
    bool shares_parameters_with(const Case &other) const { return set == other.set && scheme == other.scheme; }
};

/// The cases that the filter picks. Those with the same parameters are adjacent, and stock SEAL's comes before the
/// others of its kind. They point into `options`.
std::vector<Case> select_cases(const Options &options);

/// Removes the cases of backends that this machine lacks, and says so.
void drop_unavailable(std::vector<Case> &cases);

} // namespace bench
