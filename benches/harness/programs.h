// The patterns in which whole applications spend their time, in plain SEAL.
#pragma once

#include "fixtures/rig.h"

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// Answers one query. Keys, plaintexts and inputs are kept from one to the next, but no result is.
using Query = std::function<seal::Ciphertext()>;

struct Program {
    std::string name;
    seal::scheme_type scheme;
    fixtures::ParameterSet set;
    /// The side of its database or matrix, or how many polynomials or records it has.
    std::size_t size;
    /// Does all that is not timed. The query refers to the rig.
    Query (*prepare)(fixtures::Rig &rig, std::size_t size);
};

std::vector<Program> programs();

} // namespace bench
