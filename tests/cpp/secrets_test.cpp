// What gives the secret key away stays off the device, however the program has handled it.
#include "support/backends.h"
#include "support/calls.h"
#include "support/process.h"

#include <algorithm>

namespace tests {
namespace {

BACKEND_SUITE(Secrets, device_backends());

/// Whether `make`, or a call on the plaintext that it gives, has used the device. The results are SEAL's either way.
bool reaches_device(Rig &rig, const std::function<void(Plaintext &)> &make) {
    const auto &ev = rig.evaluator;
    const Call uses = CALL({
        make(s.plain);
        s.a.scale() = s.plain.scale();
        ev.add_plain(s.a, s.plain, s.out);
        rig.encryptor().encrypt(s.plain, s.b);
        ev.multiply_plain_inplace(s.a, s.plain);
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, {uses}), Start::on_host);
    EXPECT_GT(sealjet::statistics().accelerated_calls, 0U);
    return sealjet::statistics().device_calls > 0 || sealjet::statistics().bytes_uploaded > 0;
}

TEST_P(Secrets, ADecryptionIsKnownAgainInItsValuesBytesAndWords) {
    Rig rig({scheme_type::ckks, 1024, {60, 40, 60}});
    constexpr double scale = 0x1p30;
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    const auto message = rig.slot_values();
    Plaintext decrypted;
    Ciphertext encrypted;
    rig.encoder().encode(message, scale, decrypted);
    construct<seal::Encryptor>(rig.context, generator.secret_key()).encrypt_symmetric(decrypted, encrypted);
    construct<seal::Decryptor>(rig.context, generator.secret_key()).decrypt(encrypted, decrypted);
    std::vector<std::complex<double>> values;
    std::vector<double> reals;
    rig.encoder().decode(decrypted, values);
    rig.encoder().decode(decrypted, reals);

    const auto encoding_reaches_device = [&](const auto &slots) {
        return reaches_device(rig, [&](Plaintext &plain) { rig.encoder().encode(slots, scale, plain); });
    };
    EXPECT_FALSE(encoding_reaches_device(values));
    EXPECT_FALSE(encoding_reaches_device(reals));
    EXPECT_FALSE(encoding_reaches_device(std::vector(values.begin(), values.begin() + 100)));
    EXPECT_FALSE(encoding_reaches_device(std::vector(values.rbegin(), values.rend())));
    EXPECT_FALSE(reaches_device(rig, [&](Plaintext &plain) { load(plain, rig, saved(decrypted)); }));
    EXPECT_FALSE(reaches_device(rig, [&](Plaintext &plain) {
        std::copy_n(std::as_const(decrypted).data(), decrypted.coeff_count(), plain.data());
    }));
    EXPECT_TRUE(encoding_reaches_device(message));
}

void use_the_secret_key_as_an_operand() {
    // With one prime, the key's level is one at which ciphertexts compute.
    Rig rig({scheme_type::ckks, 1024, {60}});
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    EXPECT_FALSE(reaches_device(rig, [&](Plaintext &plain) { plain = generator.secret_key().data(); }));

    const Call direct = CALL(rig.evaluator.multiply_plain_inplace(s.a, generator.secret_key().data()));
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, {direct}), Start::on_host);
    EXPECT_EQ(sealjet::statistics().accelerated_calls, 1U);
    EXPECT_EQ(sealjet::statistics().bytes_uploaded, 0U);
}

TEST_P(Secrets, TheSecretKeyAsAnOperandStaysOnTheHost) {
    // The key is in a wiping pool, so this turns wiping on for the rest of its process.
    EXPECT_PASSES_IN_A_FRESH_PROCESS(use_the_secret_key_as_an_operand());
}

} // namespace
} // namespace tests
