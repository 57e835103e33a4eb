// Seeded mutations of saved objects go through every loader, and what the checked load accepts through the operations.
// FUZZ_FILES sets how many there are of each type. AddressSanitizer's build runs this too.
#include "support/backends.h"
#include "support/calls.h"
#include "support/saved_files.h"

namespace tests {
namespace {

using seal::compr_mode_type;

class Fuzz : public BackendTest {
    // Each allocation gets a pool of its own, so that AddressSanitizer sees where it ends.
    const seal::MMProfGuard exact_allocations_{std::make_unique<seal::MMProfNew>()};
};

INSTANTIATE_TEST_SUITE_P(, Fuzz, testing::ValuesIn(every_backend()), testing::PrintToStringParamName());

class Mutator {
public:
    /// `originals` are not compressed.
    explicit Mutator(std::vector<std::string> originals) : originals_(std::move(originals)) {}

    std::string next() {
        std::string bytes = any_original();
        for (std::uint64_t count = 1 + random_.below(2); count > 0; count--) {
            mutate(bytes);
        }
        const auto mode = static_cast<compr_mode_type>(random_.below(3));
        if (bytes.size() >= header_bytes && random_.below(8) != 0) {
            bytes = framed(bytes.substr(header_bytes), mode);
        }
        if (random_.below(4) == 0) {
            mutate(bytes);
        }
        return bytes;
    }

private:
    const std::string &any_original() { return originals_[random_.below(originals_.size())]; }

    /// Most fields are near the start of an object, and objects are nested.
    std::size_t any_place(const std::string &bytes) {
        const std::size_t anywhere = random_.below(bytes.size());
        const std::size_t header = bytes.rfind("\x5e\xa1\x10", anywhere);
        const bool is_near = header != std::string::npos && random_.below(4) != 0;
        return is_near ? std::min(bytes.size() - 1, header + 8 * random_.below(12) + random_.below(2)) : anywhere;
    }

    void mutate(std::string &bytes) {
        if (bytes.empty()) {
            return;
        }
        const std::size_t place = any_place(bytes);
        const std::uint64_t choice = random_.below(8);
        if (choice == 0) {
            bytes.resize(place);
        } else if (choice == 1) {
            const std::string &other = any_original();
            bytes =
                bytes.substr(0, place) + other.substr(random_.below(2) == 0 ? any_place(other) : place % other.size());
        } else if (choice == 2 || place + 8 > bytes.size()) {
            bytes[place] = static_cast<char>(bytes[place] ^ (1 << random_.below(8)));
        } else {
            const std::uint64_t large = (std::uint64_t{1} << random_.below(64)) - random_.below(2);
            bytes = with(bytes, place, choice < 6 ? random_.below(5) : choice == 6 ? large : ~large);
        }
    }

    fixtures::Random random_{1};
    std::vector<std::string> originals_;
};

std::size_t file_count() {
    const char *const count = std::getenv("FUZZ_FILES");
    return count == nullptr ? 400 : std::stoul(count);
}

/// `uses` gives the calls to try on an object that has been accepted.
template <typename Object>
void fuzz(const Rig &rig, const State &state, const std::vector<std::string> &originals,
          const std::function<Calls(const Object &)> &uses) {
    Mutator mutator(originals);
    Object intact;
    load(intact, rig, originals.front());
    std::size_t accepted = 0;
    for (std::size_t file = 0; file < file_count() && !testing::Test::HasFailure(); file++) {
        SCOPED_TRACE(std::string(typeid(Object).name()) + ", file " + std::to_string(file));
        const std::string bytes = mutator.next();
        Object object = intact;
        std::istringstream stream(bytes);
        const std::string unchecked = exception_from([&] { object.unsafe_load(rig.context, stream), saved(object); });
        EXPECT_TRUE(unchecked.empty() || is_a_refusal(unchecked)) << unchecked;

        object = intact;
        if (const std::string exception = exception_from([&] { load(object, rig, bytes); }); !exception.empty()) {
            EXPECT_TRUE(is_a_refusal(exception)) << exception;
            EXPECT_TRUE(saved(object) == saved(intact));
        } else {
            accepted++;
            expect_same_as_stock(rig, state, expecting(Expect::nothing_more, uses(object)), Start::on_host);
        }
    }
    EXPECT_GT(accepted, 0U);
    EXPECT_LT(accepted, file_count());
}

TEST_P(Fuzz, NoFileCrashesALoaderOrWhatComesAfter) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig({scheme, 16, {50, 40, 55}});
        const auto &ev = rig.evaluator;
        const State state = make_state(rig, rig.top());
        auto generator = construct<seal::KeyGenerator>(rig.context);
        const auto encryptor = construct<seal::Encryptor>(rig.context, generator.secret_key());
        Ciphertext empty = state.a;
        empty.resize(0);
        seal::RelinKeys short_keys = rig.relin_keys();
        short_keys.data()[0].pop_back();

        const std::vector ciphertexts{saved(state.a), saved(state.product), saved(empty),
                                      saved(encryptor.encrypt_zero_symmetric())};
        fuzz<Ciphertext>(rig, state, ciphertexts, [&](const Ciphertext &loaded) {
            Calls calls = computations(rig, rig.top());
            for (Call &call : calls) {
                call.run = [&loaded, run = call.run](State &s) { s.a = loaded, run(s); };
            }
            return calls;
        });
        fuzz<Plaintext>(
            rig, state, {saved(state.plain), saved(Plaintext()), saved(rig.ntt_plaintext(rig.top()))},
            [&](const Plaintext &loaded) -> Calls {
                return {CALL(ev.add_plain_inplace(s.a, loaded)), CALL(ev.multiply_plain_inplace(s.a, loaded)),
                        CALL(ev.transform_to_ntt(loaded, rig.top(), s.plain_out)),
                        CALL(ev.mod_switch_to_next(loaded, s.plain_out)), CALL(rig.encryptor().encrypt(loaded, s.out))};
            });
        const std::vector keys{saved(rig.relin_keys()), saved(short_keys), saved(generator.create_relin_keys()),
                               saved(rig.rotation_key())};
        fuzz<seal::RelinKeys>(rig, state, keys, [&](const auto &loaded) -> Calls {
            return {CALL(ev.relinearize_inplace(s.product, loaded))};
        });
        fuzz<seal::GaloisKeys>(rig, state, keys, [&](const auto &loaded) -> Calls {
            return {CALL(ev.apply_galois_inplace(s.a, 1, loaded)), CALL(rig.rotate(s.a, 3, loaded, s.out))};
        });
        fuzz<seal::PublicKey>(rig, state, {saved(generator.create_public_key()), saved(rig.make_public_key(1))},
                              [&](const auto &loaded) -> Calls {
                                  return {CALL(construct<seal::Encryptor>(rig.context, loaded).encrypt_zero(s.out))};
                              });
        fuzz<seal::SecretKey>(rig, state, {saved(generator.secret_key())}, [&](const auto &loaded) -> Calls {
            return {CALL(construct<seal::Decryptor>(rig.context, loaded).decrypt(s.a, s.plain_out))};
        });
    }
}

TEST(FuzzParameters, NoFileCrashesTheirLoader) {
    const Rig rig({scheme_type::bfv, 16, {50, 40, 55}});
    Mutator mutator({saved(rig.context.key_context_data()->parms())});
    for (std::size_t file = 0; file < file_count(); file++) {
        std::istringstream stream(mutator.next());
        const std::string exception = exception_from([&] { seal::EncryptionParameters().load(stream); });
        ASSERT_TRUE(exception.empty() || is_a_refusal(exception)) << "file " << file << ": " << exception;
    }
}

} // namespace
} // namespace tests
