// Checks every design that was built in, and prints a line of JSON with the parameters and cycles of each that passes.

#include "checks.h"

#include <designs.h>
#include <verilated.h>

#include <exception>
#include <iostream>

namespace fpga {

namespace {

/// `Model` is the class that Verilator made of a design.
template <typename Model>
class VerilatedCircuit : public Circuit {
public:
    explicit VerilatedCircuit(VerilatedContext &context) : model_(&context) {}

    Outputs tick(const Inputs &inputs) override {
        model_.reset = inputs.reset;
        model_.start = inputs.start;
        model_.load_word = inputs.load_word;
        model_.load_twiddle = inputs.load_twiddle;
        model_.modulus = inputs.modulus;
        model_.index = inputs.index;
        model_.value = inputs.value;
        model_.quotient = inputs.quotient;
        model_.clock = 0;
        model_.eval();
        model_.clock = 1;
        model_.eval();
        return {model_.busy != 0, model_.result};
    }

private:
    Model model_;
};

template <typename Model>
bool passes(const char *name, const Design &design) {
    try {
        // Registers and banks start with random bits, so that a core which relies on zeros there fails.
        constexpr int random_bits = 2;
        VerilatedContext context;
        context.randReset(random_bits);
        context.randSeed(1);
        VerilatedCircuit<Model> circuit(context);
        const std::size_t cycles = check(circuit, design);
        std::cout << R"({"name": ")" << name << R"(", "in_place": )" << design.in_place << R"(, "log_size": )"
                  << design.log_size << R"(, "log_units": )" << design.log_units << R"(, "width": )" << design.width
                  << R"(, "cycles": )" << cycles << "}\n";
        return true;
    } catch (const std::exception &error) {
        std::cerr << name << " failed: " << error.what() << '\n';
        return false;
    }
}

} // namespace

} // namespace fpga

int main() {
    int failures = 0;
#define CHECK_DESIGN(name, ...) failures += fpga::passes<name>(#name, {__VA_ARGS__}) ? 0 : 1;
    FOR_EACH_DESIGN(CHECK_DESIGN)
    return failures == 0 ? 0 : 1;
}
