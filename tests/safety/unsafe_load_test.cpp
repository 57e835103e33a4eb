// What unsafe_load lets in: any words, and metadata that fits another context or none.
#include "support/backends.h"
#include "support/calls.h"
#include "support/saved_files.h"

#include <limits>

namespace tests {
namespace {

class UnsafeLoad : public BackendTest {
    // Each allocation gets a pool of its own, so that AddressSanitizer sees where it ends.
    const seal::MMProfGuard exact_allocations_{std::make_unique<seal::MMProfNew>()};
};

INSTANTIATE_TEST_SUITE_P(, UnsafeLoad, testing::ValuesIn(every_backend()), testing::PrintToStringParamName());

constexpr std::uint64_t largest_word = std::numeric_limits<std::uint64_t>::max();

Parameters base_parameters(scheme_type scheme) {
    return {scheme, 1024, {50, 40, 55}};
}

template <typename T>
void unsafe_load(T &object, const seal::SEALContext &context, const std::string &bytes) {
    std::istringstream stream(bytes);
    object.unsafe_load(context, stream);
}

/// `object`, saved, with the word that is `from_end` words before its end made too large, and loaded again.
template <typename T>
T unreduced(const Rig &rig, const T &object, std::size_t from_end) {
    const std::string bytes = saved(object);
    T loaded;
    unsafe_load(loaded, rig.context, with(bytes, bytes.size() - 8 * from_end, largest_word));
    return loaded;
}

Calls every_use(const Rig &rig) {
    return expecting(Expect::nothing_more, computations(rig, rig.top()));
}

TEST_P(UnsafeLoad, UnreducedOperandsAreLeftToSeal) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(base_parameters(scheme));
        State state = make_state(rig, rig.top());
        state.a = unreduced(rig, state.a, 1);
        state.product = unreduced(rig, state.product, state.product.dyn_array().size());
        expect_same_as_stock(rig, state, every_use(rig), Start::on_host);

        state = make_state(rig, rig.top());
        state.b = unreduced(rig, state.b, 1025);
        state.plain = unreduced(rig, state.plain, 1);
        expect_same_as_stock(rig, state, every_use(rig), Start::on_device);

        sealjet::reset_statistics();
        rig.evaluator.negate_inplace(state.b);
        EXPECT_PRED_FORMAT2(testing::IsSubstring, "unreduced_coefficients", sealjet::statistics_json());
    }
}

TEST_P(UnsafeLoad, UnreducedKeysAreLeftToSeal) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(base_parameters(scheme));
        const auto relin_keys = unreduced(rig, rig.relin_keys(), 1);
        seal::GaloisKeys galois_keys = rig.rotation_key();
        galois_keys.data().resize(2);
        galois_keys = unreduced(rig, galois_keys, 3 * 1024);
        const Calls calls = {
            CALL(rig.evaluator.relinearize_inplace(s.product, relin_keys)),
            CALL(rig.rotate(s.a, 1, galois_keys, s.out)),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, calls));
        EXPECT_PRED_FORMAT2(testing::IsSubstring, "unreduced_coefficients", sealjet::statistics_json());
    }
}

/// Loads each of `files` into a member of a state, and runs every operation on those that SEAL takes.
template <typename T>
void use_what_loads(Rig &rig, T State::*member, const std::vector<std::string> &files, const Calls &uses) {
    const State intact = make_state(rig, rig.top());
    std::size_t loaded = 0;
    for (std::size_t file = 0; file < files.size(); ++file) {
        SCOPED_TRACE("file " + std::to_string(file));
        const Call loading = CALL(unsafe_load(s.*member, rig.context, files[file]));
        expect_same_as_stock(rig, intact, expecting(Expect::nothing_more, {loading}), Start::on_device);
        State state = intact;
        if (exception_from([&] { loading.run(state); }).empty()) {
            ++loaded;
            expect_same_as_stock(rig, state, uses, Start::on_host);
        }
    }
    EXPECT_GT(loaded, 0U);
    EXPECT_LT(loaded, files.size());
}

TEST_P(UnsafeLoad, CiphertextsWithAlteredMetadata) {
    namespace field = ciphertext_field;
    for (const auto scheme : fixtures::schemes) {
        Rig rig(base_parameters(scheme));
        const Ciphertext original = rig.ciphertext(rig.top(), 3);
        const std::string bytes = saved(original);
        const auto reshaped = [&](const seal::parms_id_type &level, std::uint64_t size) {
            const std::uint64_t limbs = rig.primes(level).size();
            return with(with(with(bytes, parms_id_field, level), field::limbs, limbs), field::size, size);
        };
        std::vector<std::string> files = {
            with(bytes, field::form, !original.is_ntt_form()),
            with(bytes, parms_id_field, rig.context.last_parms_id()),
            with(bytes, field::scale, std::numeric_limits<double>::denorm_min()),
            with(bytes, field::scale, -1.0),
            // The same number of words, under other primes.
            reshaped(rig.context.last_parms_id(), 6),
            reshaped(rig.context.key_parms_id(), 2),
        };
        for (const std::size_t offset : {field::size, field::degree, field::limbs, field::correction, field::words}) {
            for (const std::uint64_t value : {std::uint64_t{0}, std::uint64_t{17}, largest_word}) {
                files.push_back(with(bytes, offset, value));
            }
        }
        use_what_loads(rig, &State::a, files, every_use(rig));
    }
}

TEST_P(UnsafeLoad, PlaintextsWithAlteredMetadata) {
    namespace field = plaintext_field;
    for (const auto scheme : fixtures::schemes) {
        Rig rig(base_parameters(scheme));
        const auto &ev = rig.evaluator;
        const std::string bytes = saved(rig.plaintext(rig.top()));
        std::vector<std::string> files = {
            saved(rig.ntt_plaintext(rig.context.key_parms_id())),
            with(saved(rig.coefficient_plaintext(1024)), parms_id_field, rig.context.last_parms_id()),
            with(bytes, parms_id_field, rig.context.key_parms_id()),
            with(bytes, field::scale, std::numeric_limits<double>::denorm_min()),
            with(bytes, field::count, largest_word),
            with(bytes, field::words, largest_word),
            with(bytes, field::words, std::uint64_t{5}),
        };
        for (const std::uint64_t count : {0, 1, 63, 1023}) {
            const std::string shortened = with(with(bytes, field::count, count), field::words, count);
            files.push_back(with(shortened, parms_id_field, seal::parms_id_zero));
        }
        Calls uses = {
            CALL(ev.add_plain_inplace(s.a, s.plain)),      CALL(ev.multiply_plain_inplace(s.a, s.plain)),
            CALL(ev.mod_switch_to_next_inplace(s.plain)),  CALL(ev.transform_to_ntt_inplace(s.plain, rig.top())),
            CALL(rig.encryptor().encrypt(s.plain, s.out)), CALL(rig.encoder().decode(s.plain, s.values)),
        };
        use_what_loads(rig, &State::plain, files, expecting(Expect::nothing_more, uses));
    }
}

TEST_P(UnsafeLoad, ObjectsOfAnotherContextUnderThisOnesIdentifier) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(base_parameters(scheme));
        const auto &ev = rig.evaluator;
        for (const Parameters &parameters :
             {Parameters(scheme, 512, {50, 40, 55}), Parameters(scheme, 1024, {50, 40, 40, 55})}) {
            Rig other(parameters);
            State state = make_state(rig, rig.top());
            unsafe_load(state.a, other.context, saved(other.ciphertext(other.top())));
            unsafe_load(state.plain, other.context, saved(other.ntt_plaintext(other.top())));
            state.a.parms_id() = state.plain.parms_id() = rig.top();
            expect_same_as_stock(rig, state, every_use(rig), Start::on_host);

            // Only the last entry is foreign.
            seal::RelinKeys keys = rig.relin_keys();
            seal::PublicKey &entry = keys.data()[0].back();
            unsafe_load(entry, other.context, saved(other.make_public_key(1)));
            entry.parms_id() = rig.context.key_parms_id();
            expect_same_as_stock(rig, state,
                                 expecting(Expect::throws, {CALL(ev.relinearize_inplace(s.product, keys))}));
        }
    }
}

TEST_P(UnsafeLoad, KeysWithOtherNumbersOfEntries) {
    Rig rig(base_parameters(scheme_type::ckks));
    const auto &ev = rig.evaluator;
    // A key needs only as many entries as the operand has primes.
    for (const std::size_t entries : {1, 3}) {
        seal::RelinKeys keys = rig.relin_keys();
        keys.data()[0].resize(entries, rig.make_public_key(1));
        unsafe_load(keys, rig.context, saved(keys));
        const auto level = entries == 1 ? rig.context.last_parms_id() : rig.top();
        expect_same_as_stock(rig, make_state(rig, level), {CALL(ev.relinearize_inplace(s.product, keys))});
    }
}

} // namespace
} // namespace tests
