// A very short SEAL program as plain data: how a number becomes one, and how one is made smaller.
//
// Long programs keep their values alive, and so never meet the rules that apply to dead ones. These use a few kinds of
// step on a few objects, of which most die before the first read.
#pragma once

#include <seal/seal.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tests::short_programs {

inline constexpr unsigned most_ciphertexts = 4;
inline constexpr unsigned plaintexts = 2;

/// Whose evaluator a step uses. Objects are made and encoded in the first context.
enum class Context : std::uint8_t {
    first,
    /// The same parameters, and no encoder.
    equal,
    /// One prime fewer, so that it shares the lower levels but has another special prime.
    shorter,
    /// The same parameters, in a context that is destroyed after the step.
    temporary,
};

struct Step {
    /// An index into kinds().
    unsigned kind = 0;
    /// The ciphertext that it writes, those that it reads, and its plaintext. Where one would make the call invalid,
    /// the next that suits is taken.
    unsigned x = 0, a = 0, b = 0, plain = 0;
    /// Chooses among the variants of its kind.
    unsigned variant = 0;
    Context context = Context::first;
    /// It runs on a thread of its own, which is joined at once.
    bool is_handed_over = false;
};

struct Program {
    /// Seeds the words of its inputs.
    std::uint64_t seed = 0;
    seal::scheme_type scheme = seal::scheme_type::none;
    std::size_t degree = 0;
    std::size_t primes = 0;
    bool is_late = false;
    /// SEALJET_DEVICE_MEMORY in KiB, or zero for no cap.
    std::size_t cap_kib = 0;
    /// SEALJET_THREADS.
    unsigned workers = 1;
    unsigned ciphertexts = 0;
    std::vector<Step> steps;
    /// So many threads each copy all objects, run the last `threaded_steps` on their copies, and read those.
    unsigned threads = 0;
    std::size_t threaded_steps = 0;
    /// A bit for each ciphertext, and then each plaintext, that is read at the end. The others are released first.
    unsigned survivors = 0;
};

/// Which programs the numbers stand for.
enum class Family : std::uint8_t {
    /// Mostly N = 16, at which thousands run in a second.
    tiny,
    /// The least degree that a device takes.
    device,
    /// The same, with each program repeated under caps that rise in steps of half a ciphertext.
    capped,
};

Program generate(Family family, std::uint64_t number);

/// Each differs from `program` by one simplification.
std::vector<Program> simpler_than(const Program &program);

std::string describe(const Program &program);

} // namespace tests::short_programs
