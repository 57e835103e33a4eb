// Runs calls on stock SEAL and on the configured backend, and compares all that they leave behind.
#pragma once

#include "fixtures/rig.h"
#include "fixtures/snapshot.h"

#include <complex>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

namespace tests {

using fixtures::construct;
using fixtures::Fill;
using fixtures::Parameters;
using fixtures::Rig;
using seal::Ciphertext;
using seal::Plaintext;
using seal::scheme_type;

template <typename T>
std::string saved(const T &object, seal::compr_mode_type mode = seal::compr_mode_type::none) {
    std::ostringstream stream;
    object.save(stream, mode);
    return stream.str();
}

template <typename T>
void load(T &object, const Rig &rig, const std::string &bytes) {
    std::istringstream stream(bytes);
    object.load(rig.context, stream);
}

/// The objects that a call works on. Each call gets a fresh copy, and every member is compared after it.
struct State {
    Ciphertext a;
    Ciphertext b;
    /// Of size 3.
    Ciphertext product;
    Ciphertext out;
    Plaintext plain;
    Plaintext plain_out;
    std::vector<std::complex<double>> values;
    /// Anything else that the call wants compared.
    std::vector<std::uint64_t> seen;

    void see(const std::string &bytes);
};

/// What must hold, beyond the same results and the same exception as in stock SEAL.
enum class Expect : std::uint8_t {
    /// The call returns, and the backend computed all of it.
    accelerated,
    /// The same if it returns. Extreme operands can give a transparent result.
    accelerated_unless_thrown,
    /// The call returns. It may be left to SEAL's code.
    returns,
    throws,
    /// The backend computes a result, which SEAL's check then refuses.
    transparent,
    /// Whether it throws depends on SEAL's version.
    nothing_more,
};

struct Call {
    std::string name;
    std::function<void(State &)> run;
    Expect expect = Expect::accelerated;
};

using Calls = std::vector<Call>;

/// Where the ciphertexts of the state are when a call starts. A device backend treats the two differently: one that is
/// uploaded for the call may be overwritten, while a resident one is shared with its copies.
enum class Start : std::uint8_t { on_host, on_device, both };

/// Operands at a level. BGV's have different correction factors.
State make_state(Rig &rig, const seal::parms_id_type &level, Fill fill = Fill::random);

/// `calls`, all with another expectation.
Calls expecting(Expect expect, Calls calls);

/// Adds a test failure for each call whose outcome differs from stock SEAL's or misses its expectation.
void expect_same_as_stock(const Rig &rig, const State &state, const Calls &calls, Start start = Start::both);

/// Whether the tree under test has changed any of official SEAL's code.
bool is_a_fork();

/// The calls that were left to SEAL's code since the statistics were reset, apart from those that a fork's changes
/// cost.
std::uint64_t calls_declined();

/// Adds a test failure unless the configured backend took every call since the statistics were reset.
void expect_accelerated();

/// A count of the statistics' JSON, such as `waits` or a shortcut's, since they were reset.
std::uint64_t count_of(const std::string &name);

/// The type and message of the exception that `run` throws, or an empty string.
std::string exception_from(const std::function<void()> &run);

/// Whether that text is of one of the types by which SEAL refuses bad input, and so not of a failure to allocate.
bool is_a_refusal(const std::string &exception);

} // namespace tests
