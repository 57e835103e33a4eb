// Under SEALJET_REUSE=1, loading the same compressed bytes again gives SEAL's object, and moves nothing.
#include "support/backends.h"
#include "support/differential.h"

#include <unistd.h>

#include <cstdio>
#include <fstream>

namespace tests {
namespace {

using fixtures::ScopedSetting;
using seal::compr_mode_type;

class Reloading : public BackendTest {
    const ScopedSetting reuse_{"SEALJET_REUSE", "1"};
};

INSTANTIATE_TEST_SUITE_P(, Reloading, testing::ValuesIn(every_backend()), testing::PrintToStringParamName());

constexpr auto zstd = compr_mode_type::zstd;
constexpr std::array modes{compr_mode_type::zlib, zstd};

Parameters parameters() {
    return {scheme_type::ckks, 1024, {50, 40, 55}};
}

template <typename T>
std::streamoff load_bytes(T &object, const Rig &rig, const std::string &bytes) {
    return object.load(rig.context, reinterpret_cast<const seal::seal_byte *>(bytes.data()), bytes.size());
}

/// What a program sees of a load from memory: its exception, or its length and the object.
template <typename T>
std::string outcome_of_load(const Rig &rig, const std::string &bytes) {
    T object;
    std::streamoff length = 0;
    const std::string exception = exception_from([&] { length = load_bytes(object, rig, bytes); });
    return exception + std::to_string(length) + saved(object);
}

/// Returns how many of the loads were reused.
template <typename T>
std::uint64_t expect_stocks_loads(const Rig &rig, const std::string &bytes, int loads) {
    const std::string expected = (fixtures::stock_seal(), outcome_of_load<T>(rig, bytes));
    sealjet::reset_statistics();
    for (int load = 0; load < loads; load++) {
        EXPECT_TRUE(outcome_of_load<T>(rig, bytes) == expected) << "load " << load;
    }
    return count_of("reused_load");
}

TEST_P(Reloading, PlaintextsAndKeysAreReusedFromTheThirdLoadOn) {
    Rig rig(parameters());
    auto generator = construct<seal::KeyGenerator>(rig.context);
    for (const auto mode : modes) {
        EXPECT_EQ(expect_stocks_loads<Plaintext>(rig, saved(rig.plaintext(rig.top()), mode) + "more", 4), 2U);
        EXPECT_EQ(expect_stocks_loads<seal::GaloisKeys>(rig, saved(rig.rotation_key(), mode), 4), 2U);
        EXPECT_EQ(expect_stocks_loads<seal::RelinKeys>(rig, saved(generator.create_relin_keys(), mode), 4), 2U);
        EXPECT_EQ(expect_stocks_loads<seal::PublicKey>(rig, saved(generator.create_public_key(), mode), 4), 2U);
    }
}

TEST_P(Reloading, CiphertextsSecretKeysAndUncompressedBytesAreNeverKept) {
    Rig rig(parameters());
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    EXPECT_EQ(expect_stocks_loads<Ciphertext>(rig, saved(rig.ciphertext(rig.top()), zstd), 4), 0U);
    EXPECT_EQ(expect_stocks_loads<seal::SecretKey>(rig, saved(generator.secret_key(), zstd), 4), 0U);
    EXPECT_EQ(expect_stocks_loads<Plaintext>(rig, saved(rig.plaintext(rig.top())), 4), 0U);
}

TEST_P(Reloading, ByDefaultNoLoadShowsThatAnotherHadTheSameBytes) {
    const ScopedSetting reuse("SEALJET_REUSE", "");
    Rig rig(parameters());
    EXPECT_EQ(expect_stocks_loads<Plaintext>(rig, saved(rig.plaintext(rig.top()), zstd), 4), 0U);
}

TEST_P(Reloading, KeptLoadsCountAgainstTheHostsCache) {
    Rig rig(parameters());
    const std::string bytes = saved(rig.plaintext(rig.top()), zstd);
    const std::uint64_t before = count_of("host_cache_bytes");
    ASSERT_EQ(expect_stocks_loads<Plaintext>(rig, bytes, 3), 1U);
    EXPECT_GT(count_of("host_cache_bytes"), before + 2 * bytes.size());

    const ScopedSetting cap("SEALJET_HOST_CACHE", "0");
    EXPECT_EQ(expect_stocks_loads<Plaintext>(rig, bytes, 3), 0U);
    EXPECT_EQ(count_of("host_cache_bytes"), 0U);
}

TEST_P(Reloading, BytesThatShareOnlyTheFingerprintAreNotTakenForTheKeptOnes) {
    for (const auto mode : modes) {
        for (const std::size_t from_end : {1, 8, 5000}) {
            Rig rig(parameters());
            const std::string kept = saved(rig.plaintext(rig.top()), mode);
            std::string altered = kept;
            altered[altered.size() - from_end] ^= 1;
            for (const std::string &other : {altered, kept.substr(0, kept.size() - from_end)}) {
                ASSERT_GT(expect_stocks_loads<Plaintext>(rig, kept, 22), 0U);
                EXPECT_EQ(expect_stocks_loads<Plaintext>(rig, other, 2), 0U);
            }
        }
    }
}

TEST_P(Reloading, RefusalsAreSealsEveryTime) {
    Rig rig(parameters());
    Rig other({scheme_type::ckks, 1024, {51, 40, 55}});
    Plaintext unreduced = rig.plaintext(rig.top());
    unreduced[700] = ~std::uint64_t{0};
    const std::string foreign = saved(other.plaintext(other.top()), zstd);
    ASSERT_EQ(expect_stocks_loads<Plaintext>(other, foreign, 3), 1U);
    for (const std::string &bytes : {saved(unreduced, zstd), foreign}) {
        EXPECT_NE(outcome_of_load<Plaintext>(rig, bytes).find("invalid"), std::string::npos);
        expect_stocks_loads<Plaintext>(rig, bytes, 4);
    }
    expect_stocks_loads<seal::PublicKey>(rig, saved(rig.ciphertext(rig.top()), zstd), 4);
}

TEST_P(Reloading, AReusedObjectIsTheProgramsOwn) {
    Rig rig(parameters());
    const std::string bytes = saved(rig.plaintext(rig.top()), zstd);
    const auto pool = seal::MemoryPoolHandle::New();
    Plaintext plain(1 << 14, pool);
    for (int round = 0; round < 4; round++) {
        load_bytes(plain, rig, bytes);
        EXPECT_TRUE(saved(plain, zstd) == bytes);
        EXPECT_TRUE(plain.pool() == pool);
        EXPECT_EQ(plain.capacity(), plain.coeff_count());
        plain[5] ^= 1;
    }
    EXPECT_EQ(count_of("reused_load"), 2U);
}

/// Reads a plaintext and then a word, three times.
void expect_reuse_from(std::istream &stream, const Rig &rig, const std::string &bytes, std::uint64_t reused) {
    sealjet::reset_statistics();
    for (int round = 0; round < 3; round++) {
        Plaintext plain;
        std::string word;
        EXPECT_EQ(plain.load(rig.context, stream), static_cast<std::streamoff>(bytes.size()));
        stream >> word;
        stream.ignore();
        EXPECT_EQ(word, "word");
        EXPECT_TRUE(saved(plain, zstd) == bytes);
    }
    EXPECT_EQ(count_of("reused_load"), reused);
}

TEST_P(Reloading, AStreamIsLeftJustAfterTheObject) {
    struct ProgramsBuffer : std::stringbuf {
        using std::stringbuf::stringbuf;
    };
    Rig rig(parameters());
    const std::string bytes = saved(rig.plaintext(rig.top()), zstd);
    const std::string thrice = bytes + "word " + bytes + "word " + bytes + "word ";

    std::istringstream in_memory(thrice);
    expect_reuse_from(in_memory, rig, bytes, 1);

    const std::string path = testing::TempDir() + "reloading-" + std::to_string(getpid());
    std::ofstream(path, std::ios::binary) << thrice;
    std::ifstream file(path, std::ios::binary);
    EXPECT_EQ(std::remove(path.c_str()), 0);
    expect_reuse_from(file, rig, bytes, 3);

    ProgramsBuffer buffer(thrice);
    std::istream own(&buffer);
    expect_reuse_from(own, rig, bytes, 0);
}

TEST_P(Reloading, ADatabaseAndItsKeysGoUpOnlyUntilTheyAreKept) {
    Rig rig(parameters());
    const Ciphertext query = rig.ciphertext(rig.top());
    const std::string key_bytes = saved(rig.rotation_key(), zstd);
    std::vector<std::string> database(12);
    for (std::size_t entry = 0; entry < database.size(); entry++) {
        database[entry] = saved(rig.plaintext(rig.top()), modes.at(entry % modes.size()));
    }
    const auto answer = [&] {
        seal::GaloisKeys keys;
        load(keys, rig, key_bytes);
        Plaintext plain;
        Ciphertext sum;
        Ciphertext term;
        for (const std::string &entry : database) {
            load_bytes(plain, rig, entry);
            rig.evaluator.multiply_plain(query, plain, term);
            sum.size() == 0 ? void(sum = term) : rig.evaluator.add_inplace(sum, term);
        }
        rig.rotate(sum, 1, keys, sum);
        return saved(sum);
    };
    const std::string expected = (fixtures::stock_seal(), answer());
    for (int round = 0; round < 4; round++) {
        sealjet::reset_statistics();
        EXPECT_TRUE(answer() == expected);
        EXPECT_EQ(sealjet::statistics().bytes_uploaded > 0, GetParam().on_device() && round < 2) << round;
    }
    EXPECT_EQ(count_of("reused_load"), database.size() + 1);
}

} // namespace
} // namespace tests
