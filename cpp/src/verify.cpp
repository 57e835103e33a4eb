// SEALJET_VERIFY: a call runs the tree's own code on a copy of its result, then sealjet's, and the two are compared.
#include "level.h"
#include "tape.h"

#include <algorithm>
#include <complex>
#include <optional>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <vector>

namespace sealjet::detail {
namespace {

// Each of these names the first difference, or returns an empty string. None shows a word, since it may be secret.

std::string compare(const Words &expected, const Words &actual) {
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

// A second result for SEAL's code to write, which starts as a copy of the call's own.
template <typename Object>
struct Reference {
    // SEAL's code may crash on a result that cannot be copied, and sealjet declines it anyway.
    static bool is_possible(const Object &result) { return ArrayAccess::is_intact(result.dyn_array()); }

    Reference(const seal::SEALContext & /*context*/, const Object &original) {
        fetch(original.dyn_array());
        result = original;
    }

    std::string difference(const Object &actual) const {
        fetch(actual.dyn_array());
        return compare(result, actual);
    }

    Object result;
};

// For the slots that CKKS decoding writes.
template <typename T>
struct Reference<T *> {
    static bool is_possible(const T *result) { return result != nullptr; }

    Reference(const seal::SEALContext &context, const T * /*original*/)
        : slots(context.key_context_data()->parms().poly_modulus_degree() / 2) {}

    std::string difference(const T *actual) const {
        const auto is_same = [](const T &first, const T &second) { return have_same_bits(&first, &second, sizeof(T)); };
        const auto first = std::mismatch(slots.begin(), slots.end(), actual, is_same).first;
        return first == slots.end() ? "" : "slot " + std::to_string(first - slots.begin());
    }

    std::vector<T> slots;
    T *result = slots.data();
};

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
SEALJET_VERIFIES(double *);
SEALJET_VERIFIES(std::complex<double> *);

} // namespace sealjet::detail
