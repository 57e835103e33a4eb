// What crosses the bus, to the byte.
#include "support/backends.h"
#include "support/calls.h"

namespace tests {
namespace {

using fixtures::schemes;
using fixtures::ScopedSetting;

BACKEND_SUITE(Transfers, device_backends());

Parameters parameters(scheme_type scheme = fixtures::bgv_or_bfv) {
    return {scheme, 2048, {60, 40, 40, 50, 55}};
}

template <typename T>
std::uint64_t bytes(const T &object) {
    return object.dyn_array().size() * sizeof(std::uint64_t);
}

std::uint64_t bytes(const std::vector<seal::PublicKey> &key) {
    return key.size() * bytes(key.front().data());
}

/// Of a compact key, whose first polynomials have no more bits than their primes.
std::uint64_t packed_bytes(const Rig &rig, const std::vector<seal::PublicKey> &key) {
    std::uint64_t bits = 0;
    for (const seal::Modulus &prime : rig.parameters.primes) {
        bits += static_cast<std::uint64_t>(prime.bit_count());
    }
    return key.size() * key.front().data().poly_modulus_degree() * bits / 8;
}

struct Moved {
    std::uint64_t up = 0;
    std::uint64_t down = 0;
    std::uint64_t for_coherence = 0;

    bool operator==(const Moved &other) const {
        return up == other.up && down == other.down && for_coherence == other.for_coherence;
    }
};

std::ostream &operator<<(std::ostream &stream, const Moved &moved) {
    return stream << moved.up << " bytes up, " << moved.down << " down, " << moved.for_coherence << " for coherence";
}

Moved up(std::uint64_t count) {
    return {count, 0, 0};
}

Moved down(std::uint64_t count) {
    return {0, count, 0};
}

constexpr Moved nothing;

/// Since the last call, or the start of the test.
Moved moved() {
    const sealjet::Statistics counts = sealjet::statistics();
    sealjet::reset_statistics();
    return {counts.bytes_uploaded, counts.bytes_downloaded, counts.coherence_bytes};
}

/// A result that is on the device alone, with the counts cleared.
Ciphertext resident(Rig &rig) {
    Ciphertext result = rig.ciphertext(rig.top());
    rig.evaluator.negate_inplace(result);
    sealjet::reset_statistics();
    return result;
}

TEST_P(Transfers, OperandsGoUpOnceAndResultsComeDownWhenRead) {
    for (const auto scheme : schemes) {
        SCOPED_TRACE(fixtures::scheme_name(scheme));
        Rig rig(parameters(scheme));
        State s = make_state(rig, rig.top());

        rig.evaluator.multiply(s.a, s.b, s.out);
        EXPECT_EQ(moved(), up(bytes(s.a) + bytes(s.b)));
        rig.evaluator.multiply(s.a, s.b, s.out);
        rig.evaluator.multiply(s.b, s.a, s.out);
        EXPECT_EQ(moved(), nothing);

        rig.evaluator.multiply_plain_inplace(s.out, s.plain);
        EXPECT_EQ(moved(), up(bytes(s.plain)));
        rig.evaluator.multiply_plain_inplace(s.out, s.plain);
        EXPECT_EQ(moved(), nothing);

        saved(s.out);
        EXPECT_EQ(moved(), down(bytes(s.out)));
        saved(s.out);
        saved(s.a);
        EXPECT_EQ(moved(), nothing);
    }
}

TEST_P(Transfers, CopiesShareTheirWordsUntilWritten) {
    Rig rig(parameters());
    const Ciphertext original = resident(rig);
    const std::uint64_t peak = sealjet::statistics().peak_device_bytes;

    std::vector<Ciphertext> copies(200, original);
    copies[0] = copies[1];
    std::swap(copies[2], copies[3]);
    EXPECT_EQ(sealjet::statistics().peak_device_bytes, peak);
    rig.evaluator.add_inplace(copies[0], copies[2]);
    EXPECT_EQ(moved(), nothing);

    copies[4][0] = 1;
    EXPECT_EQ(moved(), down(bytes(original)));
    rig.evaluator.add_inplace(copies[5], original);
    EXPECT_EQ(moved(), nothing);
}

TEST_P(Transfers, MetadataAndTheTransparencyCheckMoveNothing) {
    Rig rig(parameters());
    Ciphertext operand = resident(rig);
    WITH_BGV(operand.correction_factor() = 3);
    EXPECT_TRUE(seal::is_metadata_valid_for(operand, rig.context) && seal::is_buffer_valid(operand));
    EXPECT_FALSE(operand.is_transparent());
    rig.evaluator.square_inplace(operand);
    EXPECT_EQ(moved(), nothing);
}

#if SEAL_IS_AT_LEAST(4, 4)
/// This release looks for the marker in each operand and key component, on each call.
TEST_P(Transfers, LookingForASeedMarkerMovesAndExposesNothing) {
    Rig rig(parameters());
    const Ciphertext uploaded = rig.ciphertext(rig.top());
    Ciphertext result = resident(rig);
    const auto look_and_compute = [&] {
        EXPECT_FALSE(result.contains_seed());
        EXPECT_FALSE(uploaded.contains_seed());
        EXPECT_TRUE(seal::is_buffer_valid(rig.relin_keys()));
        rig.evaluator.multiply_inplace(result, uploaded);
        rig.evaluator.relinearize_inplace(result, rig.relin_keys());
        expect_accelerated();
    };
    look_and_compute();
    EXPECT_EQ(moved(), up(bytes(uploaded) + bytes(rig.relin_keys().key(2))));
    look_and_compute();
    EXPECT_EQ(moved(), nothing);
}
#endif

TEST_P(Transfers, AnExposedBufferStaysCoherentUntilItIsReallocated) {
    Rig rig(parameters());
    Ciphertext operand = resident(rig);
    const std::uint64_t size = bytes(operand);
    EXPECT_NE(operand.data(), nullptr);
    EXPECT_EQ(moved(), down(size));

    rig.evaluator.negate_inplace(operand);
    const Moved first = moved();
    EXPECT_EQ(first.up, size);
    EXPECT_EQ(first.down, size);
    rig.evaluator.negate_inplace(operand);
    EXPECT_EQ(moved(), (Moved{size, size, 2 * size}));

    operand.reserve(4);
    rig.evaluator.negate_inplace(operand);
    EXPECT_EQ(moved().down, 0U);
    rig.evaluator.negate_inplace(operand);
    EXPECT_EQ(moved(), nothing);
}

TEST_P(Transfers, ACopyOfAnExposedBufferIsNotExposed) {
    Rig rig(parameters());
    Ciphertext exposed = rig.ciphertext(rig.top());
    exposed[0] = 1;
    Ciphertext copy = exposed;
    rig.evaluator.negate_inplace(copy);
    rig.evaluator.negate_inplace(copy);
    EXPECT_EQ(sealjet::statistics().bytes_uploaded, bytes(copy));
    EXPECT_EQ(sealjet::statistics().bytes_downloaded, 0U);
}

TEST_P(Transfers, TransientPointersCostOneTripEach) {
    const ScopedSetting pointers("SEALJET_POINTERS", "transient");
    Rig rig(parameters());
    Ciphertext operand = resident(rig);
    operand[0] = 1;
    EXPECT_EQ(moved(), down(bytes(operand)));
    rig.evaluator.negate_inplace(operand);
    rig.evaluator.negate_inplace(operand);
    EXPECT_EQ(moved(), (Moved{bytes(operand), 0, bytes(operand)}));
    operand[0] = 2;
    EXPECT_EQ(moved(), (Moved{0, bytes(operand), bytes(operand)}));
}

TEST_P(Transfers, QuestionsAboutAPlaintextMoveNothing) {
    Rig rig(parameters(scheme_type::bfv));
    const auto answers = [&](const Plaintext &plain) {
        return std::tuple(plain.is_zero(), plain.significant_coeff_count(), plain.nonzero_coeff_count(),
                          seal::is_valid_for(plain, rig.context));
    };
    for (Plaintext plain : {rig.plaintext(rig.top()), Plaintext(40), Plaintext("5")}) {
        Plaintext expected = plain;
        (fixtures::stock_seal(), rig.evaluator.transform_to_ntt_inplace(expected, rig.top()));
        const auto stocks = (fixtures::stock_seal(), answers(expected));
        rig.evaluator.transform_to_ntt_inplace(plain, rig.top());
        sealjet::reset_statistics();
        EXPECT_EQ(answers(plain), stocks);
        EXPECT_EQ(moved(), nothing);
    }
}

TEST_P(Transfers, AskingWhetherAPendingPlaintextIsZeroComputesOnlyOneThatMayBe) {
    Rig bfv(parameters(scheme_type::bfv));
    Rig ckks(parameters(scheme_type::ckks));
    Plaintext lifted = fixtures::unexposed(bfv.plaintext(bfv.top()));
    Plaintext encoded;
    Plaintext constant;
    sealjet::reset_statistics();
    bfv.evaluator.transform_to_ntt_inplace(lifted, bfv.top());
    ckks.encoder().encode(ckks.slot_values(), ckks.top(), 1e9, encoded);
    ckks.encoder().encode(2.5, ckks.top(), 1e9, constant);
    EXPECT_FALSE(lifted.is_zero() || encoded.is_zero() || constant.is_zero());
    EXPECT_EQ(count_of("known_nonzero"), 3U);
    EXPECT_EQ(count_of("flushes"), 1U);

    ckks.encoder().encode(std::vector{1e-8, -1e-8}, ckks.top(), 1e9, encoded);
    EXPECT_TRUE(encoded.is_zero());
    // Every coefficient of this one is a multiple of the only prime that is left.
    const auto &last = *ckks.context.last_context_data();
    const std::vector same(ckks.encoder().slot_count(), static_cast<double>(last.parms().coeff_modulus()[0].value()));
    ckks.encoder().encode(same, ckks.top(), 1.0, encoded);
    Plaintext expected = encoded;
    ckks.evaluator.mod_switch_to_inplace(encoded, last.parms_id());
    const bool is_zero = encoded.is_zero();
    (fixtures::stock_seal(), ckks.evaluator.mod_switch_to_inplace(expected, last.parms_id()));
    EXPECT_EQ(is_zero, (fixtures::stock_seal(), expected.is_zero()));
}

TEST_P(Transfers, APlaintextThatIsLoadedOverGoesUpInPlaceOfBeingCopied) {
    Rig rig({scheme_type::ckks, 4096, {50, 40, 50}});
    const fixtures::ScopedSetting device("SEALJET_DEVICE", GetParam().backend == "emulated" ? "emulated" : "0");
    const fixtures::ScopedSetting automatic("SEALJET_BACKEND", "auto");
    const Ciphertext factor = fixtures::unexposed(rig.ciphertext(rig.top()));
    const std::array files{saved(rig.plaintext(rig.top())), saved(rig.plaintext(rig.top()))};
    const auto scan = [&] {
        Plaintext plain;
        Ciphertext term;
        Ciphertext sum;
        rig.conjugate(factor, sum);
        sealjet::synchronize();
        for (const std::string &file : files) {
            std::istringstream stream(file);
            plain.load(rig.context, stream);
            rig.evaluator.multiply_plain(factor, plain, term);
            term.scale() = sum.scale();
            rig.evaluator.add_inplace(sum, term);
        }
        return saved(sum);
    };
    const std::string expected = (fixtures::stock_seal(), scan());
    sealjet::reset_statistics();
    EXPECT_TRUE(scan() == expected);
    EXPECT_EQ(count_of("early_upload"), 1U);
}

TEST_P(Transfers, TheDeviceCountsWordsWhereverTheZerosAre) {
    Rig rig(parameters(scheme_type::ckks));
    for (int round = 0; round < 4; round++) {
        const Plaintext sparse = rig.plaintext(rig.top(), Fill::sparse);
        sealjet::prefetch(rig.context, sparse);
        Plaintext lower;
        rig.evaluator.mod_switch_to_next(sparse, lower);
        sealjet::reset_statistics();
        const auto counts = std::pair(lower.significant_coeff_count(), lower.nonzero_coeff_count());
        EXPECT_EQ(moved(), nothing);
        saved(lower);
        EXPECT_EQ(moved(), down(bytes(lower)));
        EXPECT_EQ(counts, std::pair(lower.significant_coeff_count(), lower.nonzero_coeff_count()));
    }
}

TEST_P(Transfers, ValidityChecksOfCiphertextsMoveNothing) {
    Rig rig(parameters());
    const Ciphertext operand = resident(rig);
    EXPECT_TRUE(seal::is_valid_for(operand, rig.context));
    EXPECT_EQ(moved(), nothing);
}

TEST_P(Transfers, WordsComeDownOnceForAllCopies) {
    Rig rig(parameters());
    for (const bool takes_pointer : {false, true}) {
        Ciphertext first = resident(rig);
        const Ciphertext second = first;
        EXPECT_TRUE(!takes_pointer || first.data() != nullptr);
        const std::string expected = saved(first);
        EXPECT_EQ(moved(), down(bytes(first)));
        if (takes_pointer) {
            first[0] ^= 1;
        }
        EXPECT_TRUE(saved(second) == expected);
        EXPECT_EQ(moved(), nothing);
    }
}

TEST_P(Transfers, LongTransfersKeepEveryWord) {
    // The operand is long enough for several threads to share its copies.
    const ScopedSetting threads("SEALJET_THREADS", "3");
    Rig rig({scheme_type::ckks, 16384, std::vector<int>(11, 40)});
    State state;
    state.a = rig.ciphertext(rig.top(), 3);
    expect_same_as_stock(rig, state,
                         {CALL(rig.evaluator.negate_inplace(s.a)), CALL(s.a[7] = 1, rig.evaluator.negate_inplace(s.a))},
                         Start::on_host);
    state.a[state.a.dyn_array().size() - 1] = ~std::uint64_t{0};
    expect_same_as_stock(rig, state, expecting(Expect::returns, {CALL(rig.evaluator.negate_inplace(s.a))}),
                         Start::on_host);
    EXPECT_EQ(calls_declined(), 1U);
}

TEST_P(Transfers, SavingAndDecryptingExposeNothingAndSecretsStayOnTheHost) {
    const fixtures::ScopedSetting secrets("SEALJET_SECRETS", "host");
    Rig rig(parameters());
    Ciphertext operand = resident(rig);
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    Plaintext plain;
    construct<seal::Decryptor>(rig.context, generator.secret_key()).decrypt(operand, plain);
    saved(operand);
    Ciphertext symmetric;
    construct<seal::Encryptor>(rig.context, generator.secret_key()).encrypt_symmetric(plain, symmetric);
    EXPECT_EQ(moved(), down(bytes(operand)));

    rig.evaluator.negate_inplace(operand);
    rig.evaluator.negate_inplace(operand);
    EXPECT_EQ(moved(), nothing);
    rig.evaluator.negate_inplace(symmetric);
    rig.evaluator.negate_inplace(symmetric);
    EXPECT_EQ(moved(), up(bytes(symmetric)));
}

TEST_P(Transfers, AGaloisKeyGoesUpWhenFirstUsedAndAfterItChanges) {
    const fixtures::ScopedSetting secrets("SEALJET_SECRETS", "host");
    Rig rig(parameters());
    seal::GaloisKeys keys;
    construct<seal::KeyGenerator>(rig.context).create_galois_keys(std::vector{1, 2, 4, 8}, keys);
    const std::uint64_t one_key = bytes(keys.key(Rig::rotation_element));
    // The seeds of a key are known unless a fork's own code has made it.
    const std::uint64_t made_key =
        sealjet::statistics().declined_calls == 0 ? packed_bytes(rig, keys.key(Rig::rotation_element)) : one_key;
    Ciphertext operand = resident(rig);

    rig.rotate(operand, 1, keys, operand);
    EXPECT_EQ(moved(), up(made_key));
    rig.rotate(operand, 5, keys, operand);
    EXPECT_EQ(moved(), up(made_key));
    Ciphertext lower;
    rig.evaluator.mod_switch_to_next(operand, lower);
    rig.rotate(lower, 5, keys, lower);
    EXPECT_EQ(moved(), nothing);

    load(keys, rig, saved(keys));
    rig.rotate(operand, 1, keys, operand);
    rig.rotate(operand, 1, keys, operand);
    EXPECT_EQ(moved(), up(one_key));
}

TEST_P(Transfers, ASeededKeyGoesUpPackedAndHalvedOnceTheProgramHasChangedAnEntry) {
    Rig rig(parameters());
    const std::string seeded = saved(construct<seal::KeyGenerator>(rig.context).create_relin_keys());
    const Ciphertext product = rig.ciphertext(rig.top(), 3);
    sealjet::prefetch(rig.context, product);
    for (const bool changes_an_entry : {false, true}) {
        seal::RelinKeys keys;
        sealjet::reset_statistics();
        load(keys, rig, seeded);
        if (sealjet::statistics().declined_calls != 0) {
            GTEST_SKIP() << "this fork expands seeds with its own code";
        }
        Ciphertext &entry = keys.data(0).back().data();
        if (changes_an_entry) {
            Ciphertext changed = entry;
            *changed.data(1) = 0;
            entry = changed;
        }
        const auto relinearized = [&] {
            Ciphertext result;
            rig.evaluator.relinearize(product, keys, result);
            return saved(result);
        };
        const std::string result = relinearized();
        const auto &key = keys.key(2);
        EXPECT_EQ(count_of("cut_entry"), changes_an_entry ? 0 : key.size());
        EXPECT_EQ(count_of("expanded_seed"), changes_an_entry ? key.size() - 1 : 0);
        EXPECT_EQ(moved().up, changes_an_entry ? (bytes(key) + bytes(entry)) / 2 : packed_bytes(rig, key));
        EXPECT_TRUE(result == (fixtures::stock_seal(), relinearized()));
    }
}

/// Ten operations that leave `a` at its level, size and scale.
void mixed_round(const Rig &rig, State &s) {
    const auto &ev = rig.evaluator;
    Ciphertext work;
    ev.multiply(s.a, s.b, work);
    ev.relinearize_inplace(work, rig.relin_keys());
    rig.rotate(work, 1, rig.rotation_key(), s.out);
    ev.sub_inplace(work, s.out);
    ev.multiply_plain_inplace(work, s.plain);
    work.scale() = s.a.scale();
    ev.add_plain_inplace(work, s.plain);
    transform(rig, work);
    ev.negate_inplace(work);
    transform(rig, work);
    ev.add_inplace(s.a, work);
}

void mixed_chain(const Rig &rig, State &s) {
    for (int round = 0; round < 10; ++round) {
        mixed_round(rig, s);
    }
    if (rig.is(scheme_type::ckks)) {
        rig.evaluator.rescale_to_next_inplace(s.a);
    } else {
        rig.evaluator.exponentiate_inplace(s.a, 3, rig.relin_keys());
    }
    rig.evaluator.mod_switch_to_next(s.a, s.out);
}

TEST_P(Transfers, AChainOfAHundredOperationsMovesOnlyItsInputsKeysAndResult) {
    for (const auto scheme : schemes) {
        SCOPED_TRACE(fixtures::scheme_name(scheme));
        Rig rig(parameters(scheme));
        const State initial = make_state(rig, rig.top());
        const std::uint64_t inputs = bytes(initial.a) + bytes(initial.b) + bytes(initial.plain);
        const std::uint64_t keys =
            bytes(rig.relin_keys().key(2)) + bytes(rig.rotation_key().key(Rig::rotation_element));

        State s = initial;
        sealjet::reset_statistics();
        mixed_chain(rig, s);
        saved(s.out);
        expect_accelerated();
        // A fork's own code, which is all that may be declined, brings its operands to the host.
        if (sealjet::statistics().declined_calls == 0) {
            EXPECT_GE(sealjet::statistics().accelerated_calls, 100U);
            EXPECT_EQ(moved(), (Moved{inputs + keys, bytes(s.out), 0}));
        }

        expect_same_as_stock(rig, initial, {CALL(mixed_chain(rig, s))}, Start::on_host);
    }
}

TEST_P(Transfers, EncodedAndEncryptedResultsStayOnTheDevice) {
    Rig rig(parameters(scheme_type::ckks));
    const auto values = rig.slot_values();
    Plaintext plain;
    Ciphertext encrypted;
    rig.encoder().encode(values, Rig::scale, plain);
    rig.encryptor().encrypt(plain, encrypted);
    expect_accelerated();
    if (sealjet::statistics().declined_calls != 0) {
        GTEST_SKIP() << "this fork encrypts with its own code";
    }
    EXPECT_EQ(moved().down, 0U);
    rig.evaluator.multiply_plain_inplace(encrypted, plain);
    EXPECT_EQ(moved(), nothing);
}

TEST_P(Transfers, MemoryTwiddlesShrinkTheTables) {
    // Each mode gets primes of its own, and both contexts stay alive, so that no table is reused or freed.
    const auto tables_for = [](const char *mode, Rig &rig) {
        const ScopedSetting twiddles("SEALJET_TWIDDLES", mode);
        Ciphertext operand = rig.ciphertext(rig.top());
        const std::uint64_t before = sealjet::statistics().table_bytes;
        transform(rig, operand);
        transform(rig, operand);
        return sealjet::statistics().table_bytes - before;
    };
    Rig first({scheme_type::ckks, 65536, {46, 57}});
    Rig second({scheme_type::ckks, 65536, {47, 58}});
    const std::uint64_t performance = tables_for("performance", first);
    const std::uint64_t memory = tables_for("memory", second);
    EXPECT_GE(performance, 65536 * sizeof(std::uint64_t));
    EXPECT_GT(memory, 0U);
    EXPECT_LT(memory, performance / 10);
}

} // namespace
} // namespace tests
