// The sealjet command.
#include "self_test.h"

#include <seal/seal.h>
#include <sealjet/detail/construct.h>
#include <sealjet/detail/machine.h>
#include <sealjet/sealjet.h>

#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr const char *usage = R"(usage: sealjet doctor | --version | --help

doctor  Shows the SEAL version, what a fork has changed, the driver, the GPUs, the SIMD level,
        and the backend that SEALJET_BACKEND=auto chooses and why. Then compares each backend
        that starts with SEAL's own code, bit for bit.

The exit status is 0 if all is well, with or without a GPU; 1 if a self-test fails or a
SEALJET_ setting cannot be met; and 2 for a wrong command.
)";

void print(const std::string &label, const std::string &text) {
    // The next row may take a while.
    std::cout << std::left << std::setw(20) << label << text << '\n' << std::flush;
}

/// Whether the settings in the environment can be met, as the first context of any program finds out.
bool check_settings() {
    try {
        const seal::EncryptionParameters parameters(seal::scheme_type::bfv);
        const seal::SEALContext context(parameters);
        return true;
    } catch (const std::exception &error) {
        print("settings", std::string("FAILED: ") + error.what());
        return false;
    }
}

bool starts(const std::string &backend) {
    try {
        sealjet::configure("SEALJET_BACKEND", backend);
        return true;
    } catch (const std::runtime_error &) {
        return false;
    }
}

bool test_backend(const std::string &backend) {
    Verdict verdict{true, "skipped: it does not start here"};
    try {
        if (starts(backend)) {
            verdict = self_test(backend);
        }
    } catch (const sealjet::detail::UnknownConstructor &error) {
        verdict = {true, std::string("skipped: ") + error.what() + "; run your program with SEALJET_VERIFY=1"};
    } catch (const std::exception &error) {
        verdict = {false, std::string("FAILED: ") + error.what()};
    }
    print("self-test, " + backend, verdict.text);
    return verdict.passed;
}

bool doctor() {
    const bool lacks_fixes = std::pair(SEAL_VERSION_MAJOR, SEAL_VERSION_MINOR) < std::pair(4, 4);
    print("sealjet", sealjet::detail::version());
    print("SEAL", std::string(SEAL_VERSION) + (lacks_fixes ? ", which lacks the security fixes of 4.4" : ""));
    for (const auto &[label, text] : sealjet::detail::describe_machine()) {
        print(label, text);
    }
    if (!check_settings()) {
        return false;
    }
    const bool wants_emulator = sealjet::setting("SEALJET_BACKEND") == "emulated";
    const bool cpu_passed = test_backend("cpu");
    return test_backend(wants_emulator ? "emulated" : "cuda") && cpu_passed;
}

int run(const std::vector<std::string> &arguments) {
    const std::string last = arguments.empty() ? "" : arguments.back();
    if (last == "--help" || last == "-h" || last == "help") {
        std::cout << usage;
        return 0;
    }
    if (arguments.size() == 1 && last == "doctor") {
        return doctor() ? 0 : 1;
    }
    if (arguments.size() == 1 && last == "--version") {
        std::cout << "sealjet " << sealjet::detail::version() << " with SEAL " << SEAL_VERSION << '\n';
        return 0;
    }
    if (!arguments.empty()) {
        const bool starts_well = arguments[0] == "doctor" || arguments[0] == "--version";
        std::cerr << "sealjet: unknown argument \"" << arguments[starts_well ? 1 : 0] << "\"\n";
    }
    std::cerr << usage;
    return 2;
}

} // namespace

int main(int argc, char **argv) {
    try {
        return run({argv + 1, argv + argc});
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
