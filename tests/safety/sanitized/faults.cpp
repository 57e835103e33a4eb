// Commits the fault that its argument names, to show that a sanitizer watches each part of the library.
#include <seal/seal.h>
#include <sealjet/sealjet.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <iostream>
#include <thread>

/// The start of an EmulatedKernel.
struct Kernel {
    const char *name;
    void (*run)(const void *params);
};

extern "C" const Kernel *sealjet_emulator_find(const char *name);
// NOLINTNEXTLINE(bugprone-reserved-identifier): only AddressSanitizer's runtime has it.
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const void *address, std::size_t bytes);

namespace {

/// Runs `second` after `first`, on another thread and with nothing that orders the two.
void race(const std::function<void()> &first, const std::function<void()> &second) {
    std::atomic<bool> is_due{false};
    std::thread other([&] {
        while (!is_due.load(std::memory_order_relaxed)) {
            std::this_thread::yield();
        }
        second();
    });
    first();
    is_due.store(true, std::memory_order_relaxed);
    other.join();
}

void commit(const std::string &fault) {
    sealjet::configure("SEALJET_BACKEND", "cpu");
    seal::EncryptionParameters parms(seal::scheme_type::ckks);
    parms.set_poly_modulus_degree(1024);
    parms.set_coeff_modulus(seal::CoeffModulus::Create(1024, {27}));
    const seal::SEALContext context(parms);
    const seal::Evaluator evaluator(context);
    seal::Ciphertext operand(context);
    operand.resize(2);
    std::uint64_t *const words = operand.data();
    std::fill_n(words, 2048, 1);
    const auto transform = [&] { evaluator.transform_to_ntt_inplace(operand); };

    if (fault == "race_in_adapter") {
        race(transform, [&] { operand.is_ntt_form() = false; });
    } else if (fault == "race_in_rust") {
        race([&] { words[7] = 2; }, transform);
    } else if (fault == "race_after_kernels") {
        sealjet::configure("SEALJET_BACKEND", "emulated");
        transform();
        sealjet::synchronize();
        const auto set_form = [&] { operand.is_ntt_form() = false; };
        race(set_form, set_form);
    } else if (fault == "overflow_in_rust") {
        __asan_poison_memory_region(words + 1024, 8192);
        transform();
    } else if (fault == "overflow_in_kernel") {
        const std::vector<std::uint64_t> too_few_parameters(1);
        sealjet_emulator_find("scan")->run(too_few_parameters.data() + 1);
    } else if (fault == "undefined_in_adapter") {
        std::memset(&operand.is_ntt_form(), 2, 1);
        transform();
    }
}

} // namespace

int main(int argc, char **argv) try {
    commit(argc == 2 ? argv[1] : "");
    std::cout << "no sanitizer stopped this program\n";
} catch (const std::exception &error) {
    std::cout << error.what() << '\n';
}
