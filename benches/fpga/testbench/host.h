// What a program would do to use a core: make its tables, load it, start it and read its results.
#pragma once

#include "algorithms/numbers.h"
#include "circuit.h"

namespace fpga {

using algorithms::Words;

/// The table that the design's routing expects, for a root of order N.
Words twiddle_table(const Design &design, std::uint64_t root, std::uint64_t modulus);

struct Transform {
    Words words;
    /// The cycles in which the core was busy, which leave out loading and reading.
    std::size_t cycles;
};

class Host {
public:
    /// Resets the circuit.
    Host(Circuit &circuit, const Design &design, std::uint64_t modulus);

    void load_twiddle(std::size_t index, std::uint64_t factor);

    /// With `meddling`, the host keeps trying to load and start the core while it is busy. Throws std::runtime_error
    /// if the core does not finish.
    Transform transform(const Words &input, bool meddling = false);

    /// Starts a transform, and resets the core after so many cycles of it. Returns whether the core is then idle.
    bool interrupt(std::size_t cycles);

private:
    Inputs idle() const;
    Outputs pulse(bool Inputs::*pin);
    void load(const Words &input);
    std::size_t run(bool meddling);
    Words read();

    Circuit &circuit_;
    Design design_;
    std::uint64_t modulus_;
};

} // namespace fpga
