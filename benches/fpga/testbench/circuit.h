// A simulated ntt_core as its pins show it. rtl/ntt_core.sv describes them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fpga {

/// The core's parameters.
struct Design {
    bool in_place;
    unsigned log_size;
    unsigned log_units;
    unsigned width;

    std::size_t size() const { return std::size_t{1} << log_size; }
};

struct Inputs {
    bool reset = false;
    bool start = false;
    bool load_word = false;
    bool load_twiddle = false;
    std::uint64_t modulus = 0;
    std::uint64_t index = 0;
    std::uint64_t value = 0;
    std::uint64_t quotient = 0;
};

struct Outputs {
    bool busy;
    std::uint64_t result;
};

class Circuit {
public:
    virtual ~Circuit() = default;

    /// One cycle of the clock. The outputs are those after its rising edge.
    virtual Outputs tick(const Inputs &inputs) = 0;
};

} // namespace fpga
