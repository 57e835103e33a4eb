// SEALJET_VERIFY: a call runs the tree's own code on a copy of its result, then sealjet's, and the two are compared.
#include "call/level.h"
#include "call/tape.h"

#include <seal/galoiskeys.h>
#include <seal/relinkeys.h>

#include <algorithm>
#include <complex>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

namespace sealjet::detail {
namespace {

// Each of these names the first difference, or returns an empty string. None shows a word, since it may be secret.

template <typename T>
std::string compare_slots(const T *expected, const T *actual, std::size_t count) {
    const auto is_same = [](const T &first, const T &second) { return have_same_bits(&first, &second, sizeof(T)); };
    const T *first = std::mismatch(expected, expected + count, actual, is_same).first;
    return first == expected + count ? "" : "slot " + std::to_string(first - expected);
}

template <typename T>
std::string compare(const std::vector<T> &expected, const std::vector<T> &actual) {
    return expected.size() == actual.size() ? compare_slots(expected.data(), actual.data(), actual.size())
                                            : "its length";
}

std::string compare(int expected, int actual) {
    return expected == actual ? "" : "its value";
}

std::string compare(const Words &expected, const Words &actual) {
    fetch(actual);
    const auto [first, other] = std::mismatch(expected.cbegin(), expected.cend(), actual.cbegin(), actual.cend());
    const bool is_equal = first == expected.cend() && other == actual.cend();
    return is_equal ? "" : "word " + std::to_string(first - expected.cbegin());
}

std::string compare(const seal::Ciphertext &expected, const seal::Ciphertext &actual) {
    return metadata(expected) == metadata(actual) ? compare(expected.dyn_array(), actual.dyn_array()) : "the metadata";
}

std::string compare(const seal::Plaintext &expected, const seal::Plaintext &actual) {
    const bool is_alike = expected.parms_id() == actual.parms_id() && expected.coeff_count() == actual.coeff_count() &&
                          have_same_bits(&expected.scale(), &actual.scale(), sizeof(double));
    return is_alike ? compare(expected.dyn_array(), actual.dyn_array()) : "the metadata";
}

std::string compare(const seal::PublicKey &expected, const seal::PublicKey &actual) {
    return compare(expected.data(), actual.data());
}

std::string compare(const std::vector<seal::PublicKey> &expected, const std::vector<seal::PublicKey> &actual) {
    std::string difference = expected.size() == actual.size() ? "" : "the metadata";
    for (std::size_t entry = 0; difference.empty() && entry < actual.size(); entry++) {
        difference = compare(expected[entry], actual[entry]);
    }
    return difference;
}

std::string compare(const seal::KSwitchKeys &expected, const seal::KSwitchKeys &actual) {
    const bool is_alike = expected.parms_id() == actual.parms_id() && expected.data().size() == actual.data().size();
    std::string difference = is_alike ? "" : "the metadata";
    for (std::size_t key = 0; difference.empty() && key < actual.data().size(); key++) {
        difference = compare(expected.data()[key], actual.data()[key]);
    }
    return difference;
}

// A second result for SEAL's code to write, which starts as a copy of the call's own.
template <typename Object>
struct Reference {
    // SEAL's code may crash on a result that cannot be copied, and sealjet declines it anyway.
    static bool is_possible([[maybe_unused]] const Object &result) {
        if constexpr (std::is_same_v<Object, seal::Ciphertext> || std::is_same_v<Object, seal::Plaintext>) {
            return ArrayAccess::is_intact(result.dyn_array());
        }
        return true;
    }

    Reference(const seal::SEALContext & /*context*/, const Object &original) : result(original) {}

    std::string difference(const Object &actual) const { return compare(result, actual); }

    Object result;
};

// For the slots that CKKS decoding writes.
template <typename T>
struct Reference<T *> {
    static bool is_possible(const T *result) { return result != nullptr; }

    Reference(const seal::SEALContext &context, const T * /*original*/)
        : slots(context.key_context_data()->parms().poly_modulus_degree() / 2) {}

    std::string difference(const T *actual) const { return compare_slots(result, actual, slots.size()); }

    std::vector<T> slots;
    T *result = slots.data();
};

#ifdef SEAL_USE_MSGSL
template <typename T>
struct Reference<gsl::span<T>> {
    static bool is_possible(gsl::span<T> /*result*/) { return true; }

    Reference(const seal::SEALContext & /*context*/, gsl::span<T> original) : slots(original.size()) {}

    std::string difference(gsl::span<T> actual) const {
        return compare_slots(slots.data(), actual.data(), slots.size());
    }

    std::vector<T> slots;
    gsl::span<T> result = slots;
};
#endif

// SEAL refuses a call with a std::logic_error, which both runs have to agree on. Any other exception is a failure of
// the machine or of the program's own code, and ends the call.
template <typename Work>
std::optional<std::string> refusal_of(const Work &work, std::exception_ptr &thrown) {
    try {
        work();
        return std::nullopt;
    } catch (const std::logic_error &error) {
        thrown = std::current_exception();
        return std::string(typeid(error).name()) + ": " + error.what();
    }
}

} // namespace

void report_difference(const std::string &operation, const std::string &difference) {
    throw std::runtime_error("sealjet: SEALJET_VERIFY: " + operation + " differs from SEAL's own code in " +
                             difference);
}

template <typename Result>
bool Call::verify(Result &result, const std::function<bool()> &ours, const std::function<void(Result &)> &seals) {
    if (!Reference<Result>::is_possible(result)) {
        return ours();
    }
    // The tape lasts to the end of SEAL's function, whose body needs the same bytes again if sealjet declines.
    tape_ = new Tape;
    Reference<Result> reference(context_, result);
    std::exception_ptr thrown;
    const auto expected = refusal_of(
        [&] {
            const Scope scope(Caller::reference);
            seals(reference.result);
        },
        thrown);
    tape_->rewind();

    bool is_done = true;
    const auto actual = refusal_of([&] { is_done = ours(); }, thrown);
    if (!is_done) {
        return false;
    }
    std::string difference;
    if (expected != actual) {
        difference = "its exception: " + actual.value_or("none") + ", not " + expected.value_or("none");
    } else if (!thrown) {
        difference = reference.difference(result);
    }
    if (!difference.empty()) {
        report_difference(std::string(bridge::operation_name(static_cast<std::uint8_t>(operation_))), difference);
    }
    if (thrown) {
        std::rethrow_exception(thrown);
    }
    return true;
}

#define SEALJET_VERIFIES(Result)                                                                                       \
    template bool Call::verify(Result &, const std::function<bool()> &, const std::function<void(Result &)> &)
SEALJET_VERIFIES(seal::Ciphertext);
SEALJET_VERIFIES(seal::Plaintext);
SEALJET_VERIFIES(seal::PublicKey);
SEALJET_VERIFIES(std::vector<seal::PublicKey>);
SEALJET_VERIFIES(seal::RelinKeys);
SEALJET_VERIFIES(seal::GaloisKeys);
SEALJET_VERIFIES(int);
SEALJET_VERIFIES(std::vector<std::uint64_t>);
SEALJET_VERIFIES(std::vector<std::int64_t>);
#ifdef SEAL_USE_MSGSL
SEALJET_VERIFIES(gsl::span<std::uint64_t>);
SEALJET_VERIFIES(gsl::span<std::int64_t>);
#endif
SEALJET_VERIFIES(double *);
SEALJET_VERIFIES(std::complex<double> *);

} // namespace sealjet::detail
