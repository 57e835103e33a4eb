// Runs a short program on SEAL's own code and on the configured backend, and compares all that it observes.
#pragma once

#include "operands.h"

#include <map>
#include <memory>
#include <tuple>

namespace tests::short_programs {

class Interpreter {
public:
    /// The first difference from SEAL's own code, or an empty string.
    std::string check(const Program &program);

private:
    /// Making contexts and keys takes longer than hundreds of programs.
    std::map<std::tuple<seal::scheme_type, std::size_t, std::size_t>, std::unique_ptr<Parties>> parties_;
};

} // namespace tests::short_programs
