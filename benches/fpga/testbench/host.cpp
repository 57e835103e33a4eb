#include "host.h"

#include <stdexcept>

namespace fpga {

Words twiddle_table(const Design &design, std::uint64_t root, std::uint64_t modulus) {
    const std::size_t half = design.size() / 2;
    Words roots = algorithms::powers(root, half, modulus);
    if (!design.in_place) {
        return roots;
    }
    Words table(design.size());
    for (std::size_t distance = 1; distance <= half; distance *= 2) {
        for (std::size_t k = 0; k < distance; ++k) {
            table[distance + k] = roots[k * (half / distance)];
        }
    }
    return table;
}

Host::Host(Circuit &circuit, const Design &design, std::uint64_t modulus)
    : circuit_(circuit), design_(design), modulus_(modulus) {
    pulse(&Inputs::reset);
}

void Host::load_twiddle(std::size_t index, std::uint64_t factor) {
    Inputs inputs = idle();
    inputs.load_twiddle = true;
    inputs.index = index;
    inputs.value = factor;
    inputs.quotient = static_cast<std::uint64_t>((static_cast<__uint128_t>(factor) << design_.width) / modulus_);
    circuit_.tick(inputs);
}

Transform Host::transform(const Words &input, bool meddling) {
    load(input);
    const std::size_t cycles = run(meddling);
    return {read(), cycles};
}

bool Host::interrupt(std::size_t cycles) {
    pulse(&Inputs::start);
    for (std::size_t cycle = 0; cycle < cycles; ++cycle) {
        circuit_.tick(idle());
    }
    return !pulse(&Inputs::reset).busy;
}

Inputs Host::idle() const {
    Inputs inputs;
    inputs.modulus = modulus_;
    return inputs;
}

Outputs Host::pulse(bool Inputs::*pin) {
    Inputs inputs = idle();
    inputs.*pin = true;
    return circuit_.tick(inputs);
}

void Host::load(const Words &input) {
    Inputs inputs = idle();
    inputs.load_word = true;
    for (; inputs.index < input.size(); ++inputs.index) {
        inputs.value = input[inputs.index];
        circuit_.tick(inputs);
    }
}

std::size_t Host::run(bool meddling) {
    // Even one unit with a conflict in every step takes far less than this.
    const std::size_t patience = 16 * design_.size() * design_.log_size;
    Inputs meanwhile = idle();
    meanwhile.start = meanwhile.load_word = meanwhile.load_twiddle = meddling;
    // Both cores use entry 1 of their tables.
    meanwhile.index = 1;
    std::size_t cycles = 0;
    for (bool busy = pulse(&Inputs::start).busy; busy; busy = circuit_.tick(meanwhile).busy) {
        if (++cycles > patience) {
            throw std::runtime_error("the core stays busy");
        }
    }
    return cycles;
}

Words Host::read() {
    Words words(design_.size());
    Inputs inputs = idle();
    circuit_.tick(inputs);
    for (std::size_t i = 0; i < words.size(); ++i) {
        // Word i appears at the edge that takes the next index.
        inputs.index = (i + 1) % words.size();
        words[i] = circuit_.tick(inputs).result;
    }
    return words;
}

} // namespace fpga
