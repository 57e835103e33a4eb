// What the cases of one scheme and set share: the context, keys, operands and stock SEAL's results.
#pragma once

#include "cases.h"
#include "fixtures/snapshot.h"

#include <benchmark/benchmark.h>

#include <map>
#include <vector>

namespace bench {

class Workload {
public:
    /// Prepares for those of `selected` that share the parameters of `first`.
    Workload(const Case &first, const std::vector<Case> &selected, const Options &options);

    bool serves(const Case &other) const { return first_.shares_parameters_with(other); }

    /// Checks and times a case. Throws if its result is wrong or another backend computed it.
    void run(const Case &current, benchmark::State &state);

private:
    Inputs inputs_for(const Operation &operation) const;
    void compute_stock_results(const std::vector<Case> &selected);

    const Case &first_;
    const Options &options_;
    fixtures::Rig rig_;
    Inputs inputs_;
    std::map<const Operation *, std::vector<fixtures::Snapshot>> stock_results_;
};

} // namespace bench
