// SEALJET_VERIFY. To make the backend and SEAL's code disagree, these tests damage tables that only SEAL's code reads.
#include "support/backends.h"
#include "support/calls.h"

#include <memory>

namespace tests {
namespace {

BACKEND_SUITE(Verify, every_backend());

using fixtures::ScopedSetting;

Parameters parameters(scheme_type scheme) {
    return {scheme, 1024, {50, 40, 40, 55}};
}

void expect_caught(const std::string &operation, const std::function<void()> &call) {
    sealjet::reset_statistics();
    const std::string unverified = exception_from(call);
    if (sealjet::statistics().declined_calls != calls_declined()) {
        return; // A fork has its own code for this operation, so there is nothing to compare.
    }
    EXPECT_EQ(unverified, "");
    const ScopedSetting verify("SEALJET_VERIFY", "1");
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "runtime_error: sealjet: SEALJET_VERIFY: " + operation + " differs",
                        exception_from(call));
}

void damage(const seal::util::MultiplyUIntModOperand &entry, const seal::Modulus &prime) {
    const_cast<seal::util::MultiplyUIntModOperand &>(entry).set(entry.operand ^ 1, prime);
}

TEST_P(Verify, ChangesNeitherResultsNorCounts) {
    const ScopedSetting verify("SEALJET_VERIFY", "1");
    for (const scheme_type scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        check_computations(rig, rig.top(), Fill::random, Start::both);
        const Calls calls = {CALL(ev.add_inplace(s.a, s.a)), CALL(ev.mod_switch_to_next_inplace(s.a)),
                             expecting(Expect::transparent, {CALL(ev.sub_inplace(s.a, s.a))}).front(),
                             expecting(Expect::throws, {CALL(ev.add_inplace(s.a, s.out))}).front()};
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
        EXPECT_EQ(sealjet::statistics().accelerated_calls + sealjet::statistics().declined_calls, 1U);
    }
}

TEST_P(Verify, NamesTheOperationThatDiffers) {
    // With the backend off, the context gets tables of its own.
    Rig rig = [] {
        const auto stock = fixtures::stock_seal();
        return Rig(parameters(scheme_type::ckks));
    }();
    State s = make_state(rig, rig.top());
    const auto &ev = rig.evaluator;
    rig.encoder().encode(s.values, Rig::scale, s.plain_out);
    rig.encoder().decode(s.plain_out, s.values);
    for (const auto &level : {rig.context.key_context_data(), rig.context.first_context_data()}) {
        const seal::util::NTTTables &tables = *level->small_ntt_tables();
        damage(tables.get_from_root_powers()[5], tables.modulus());
        damage(tables.get_from_inv_root_powers()[5], tables.modulus());
    }
    expect_caught("transform", [&] { ev.transform_from_ntt(s.a, s.out); });
    expect_caught("relinearize", [&] { ev.relinearize(s.product, rig.relin_keys(), s.out); });
    expect_caught("apply_galois", [&] { rig.conjugate(s.a, s.out); });
    expect_caught("mod_switch", [&] { ev.rescale_to_next(s.a, s.out); });
    expect_caught("encrypt", [&] { rig.encryptor().encrypt(s.plain, s.out); });
    auto generator = construct<seal::KeyGenerator>(rig.context);
    expect_caught("relin_keys", [&] { s.see(saved(generator.create_relin_keys())); });
    expect_caught("encode", [&] { rig.encoder().encode(s.values, Rig::scale, s.plain_out); });
    expect_caught("decode", [&] { rig.encoder().decode(s.plain, s.values); });
    expect_caught("ntt_negacyclic_harvey", [&] {
        seal::util::ntt_negacyclic_harvey(Plaintext(s.plain).data(),
                                          *rig.context.key_context_data()->small_ntt_tables());
    });
    expect_same_as_stock(rig, s, {CALL(ScopedSetting("SEALJET_VERIFY", "1"), ev.multiply(s.a, s.b, s.out))});
}

/// One stream of bytes for all calls, so that drawing twice or skipping would show in every later result.
struct SharedGenerator : seal::UniformRandomGeneratorFactory {
    std::shared_ptr<seal::UniformRandomGenerator> create_impl(seal::prng_seed_type /*seed*/) override {
        requests++;
        return generator;
    }

    int requests = 0;
    std::shared_ptr<seal::UniformRandomGenerator> generator =
        std::make_shared<seal::Shake256PRNG>(seal::prng_seed_type{1});
};

TEST_P(Verify, TheProgramsGeneratorSeesEachCallOnce) {
    const Rig rig(parameters(fixtures::bgv_or_bfv));
    const auto transcript = [&] {
        const auto factory = std::make_shared<SharedGenerator>();
        seal::EncryptionParameters parms = rig.context.key_context_data()->parms();
        parms.set_random_generator(factory);
        const seal::SEALContext context(parms, true, seal::sec_level_type::none);
        auto generator = construct<seal::KeyGenerator>(context);
        auto encryptor = construct<seal::Encryptor>(context, rig.make_public_key(1), generator.secret_key());
        std::string bytes = saved(generator.create_relin_keys());
        for (int call = 0; call < 2; call++) {
            bytes += saved(encryptor.encrypt_zero()) + saved(encryptor.encrypt_zero_symmetric());
        }
        return bytes + std::to_string(factory->requests);
    };
    const std::string expected = (fixtures::stock_seal(), transcript());
    const ScopedSetting verify("SEALJET_VERIFY", "1");
    sealjet::reset_statistics();
    EXPECT_TRUE(transcript() == expected);
    EXPECT_EQ(calls_declined(), 0U);
}

} // namespace
} // namespace tests
