// The kinds of step that short programs are made of.
#pragma once

#include <vector>

namespace tests::short_programs {

class Operands;

struct Kind {
    const char *name;
    /// How many of SEAL's functions it calls.
    unsigned calls;
    void (*run)(Operands &);
};

const std::vector<Kind> &kinds();

} // namespace tests::short_programs
