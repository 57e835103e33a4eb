// sealjet::prefetch moves the upload, and changes nothing else.
#include "support/backends.h"
#include "support/differential.h"

namespace tests {
namespace {

BACKEND_SUITE(Prefetch, every_backend());

Parameters parameters(scheme_type scheme) {
    return {scheme, 1024, {50, 40, 55}};
}

TEST_P(Prefetch, LeavesNothingToUploadLater) {
    for (const scheme_type scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const Ciphertext operand = rig.ciphertext(rig.top());
        const Plaintext plain = rig.plaintext(rig.top());
        const auto compute = [&] {
            Ciphertext result;
            rig.evaluator.square(operand, result);
            rig.evaluator.relinearize_inplace(result, rig.relin_keys());
            rig.evaluator.multiply_plain_inplace(result, plain);
            rig.evaluator.apply_galois_inplace(result, Rig::rotation_element, rig.rotation_key());
            return saved(result);
        };
        sealjet::reset_statistics();
        sealjet::prefetch(rig.context, operand);
        sealjet::prefetch(rig.context, plain);
        sealjet::prefetch(rig.context, rig.relin_keys());
        sealjet::prefetch(rig.context, rig.rotation_key());
        EXPECT_EQ(sealjet::statistics().bytes_uploaded > 0, GetParam().on_device());

        sealjet::reset_statistics();
        const std::string result = compute();
        EXPECT_EQ(sealjet::statistics().bytes_uploaded, 0U);
        expect_accelerated();
        const auto stock = fixtures::stock_seal();
        EXPECT_TRUE(result == compute());
    }
}

TEST_P(Prefetch, UploadsOnceAndSkipsWhatThePointerWouldUndo) {
    Rig rig(parameters(scheme_type::bfv));
    const seal::PublicKey key = rig.make_public_key(1);
    Ciphertext held = rig.ciphertext(rig.top());
    *held.data() = 0;
    sealjet::reset_statistics();
    sealjet::prefetch(rig.context, key);
    sealjet::prefetch(rig.context, key);
    sealjet::prefetch(rig.context, held);
    sealjet::prefetch(rig.context, Plaintext());
    sealjet::prefetch(rig.context, seal::GaloisKeys());
    EXPECT_EQ(sealjet::statistics().bytes_uploaded, GetParam().on_device() ? 8 * key.data().dyn_array().size() : 0);
}

TEST_P(Prefetch, IsOnlyAHintOnAFullDevice) {
    Rig rig(parameters(scheme_type::bfv));
    const seal::RelinKeys &keys = rig.relin_keys();
    const fixtures::ScopedSetting cap("SEALJET_DEVICE_MEMORY", "4K");
    sealjet::reset_statistics();
    sealjet::prefetch(rig.context, keys);
    EXPECT_EQ(sealjet::statistics().bytes_uploaded, 0U);
}

TEST_P(Prefetch, RefusesForeignObjectsAndSecretKeys) {
    Rig rig(parameters(fixtures::bgv_or_bfv));
    Rig other(parameters(scheme_type::ckks));
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    EXPECT_THROW(sealjet::prefetch(rig.context, Ciphertext()), std::invalid_argument);
    EXPECT_THROW(sealjet::prefetch(rig.context, other.ciphertext(other.top())), std::invalid_argument);
    EXPECT_THROW(sealjet::prefetch(rig.context, other.plaintext(other.top())), std::invalid_argument);
    EXPECT_THROW(sealjet::prefetch(rig.context, other.relin_keys()), std::invalid_argument);
    EXPECT_THROW(sealjet::prefetch(rig.context, generator.secret_key().data()), std::invalid_argument);
}

} // namespace
} // namespace tests
