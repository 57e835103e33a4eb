// Holds a core against the benchmarks' reference transform.
#pragma once

#include "circuit.h"

namespace fpga {

/// Returns the cycles of one transform. Throws std::runtime_error at the first check that fails.
std::size_t check(Circuit &circuit, const Design &design);

} // namespace fpga
