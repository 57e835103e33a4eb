// A compressed object is inflated as it is read. Whoever reads it, SEAL or the program, notices no difference.
#include "fixtures/scoped_setting.h"
#include "support/differential.h"
#include "support/saved_files.h"

#include <gtest/gtest.h>

namespace tests {
namespace {

using seal::compr_mode_type;

class Inflation : public testing::TestWithParam<compr_mode_type> {};

INSTANTIATE_TEST_SUITE_P(, Inflation, testing::Values(compr_mode_type::zlib, compr_mode_type::zstd),
                         [](const auto &test) { return test.param == compr_mode_type::zlib ? "zlib" : "zstd"; });

std::string letters(std::size_t count) {
    fixtures::Random random(count);
    std::string text(count, '\0');
    std::generate(text.begin(), text.end(), [&] { return static_cast<char>('a' + random.below(26)); });
    return text;
}

std::string take(std::istream &stream, std::size_t count) {
    std::string text(count, '\0');
    stream.read(text.data(), static_cast<std::streamsize>(count));
    return text;
}

void read_members(const std::string &bytes, const std::function<void(std::istream &)> &read) {
    std::istringstream stream(bytes + "next");
    const auto size = seal::Serialization::Load([&](std::istream &in, seal::SEALVersion) { read(in); }, stream, true);
    EXPECT_EQ(size, static_cast<std::streamoff>(bytes.size()));
    EXPECT_EQ(take(stream, 4), "next");
}

TEST_P(Inflation, ReadsOfAnyLengthGiveTheBytesInOrder) {
    const std::string text = letters(400000);
    read_members(framed(text, GetParam()), [&](std::istream &in) {
        fixtures::Random random(1);
        for (std::size_t done = 0; done < text.size();) {
            ASSERT_EQ(in.tellg(), static_cast<std::streamoff>(done));
            ASSERT_EQ(in.get(), text[done++]);
            const std::size_t count = std::min<std::size_t>(random.below(1 << random.below(17)), text.size() - done);
            ASSERT_TRUE(take(in, count) == text.substr(done, count));
            done += count;
        }
    });
}

TEST_P(Inflation, TheReaderMaySeekAndStopEarly) {
    if (fixtures::is_release_at_least(4, 3, 3)) {
        GTEST_SKIP() << "this release inflates on demand by itself, and cannot seek";
    }
    const std::string text = letters(400000);
    read_members(framed(text, GetParam()), [&](std::istream &in) {
        for (const std::size_t place : {300000, 5, 100000, 99999}) {
            EXPECT_EQ(take(in.seekg(static_cast<std::streamoff>(place)), 9), text.substr(place, 9));
        }
    });
}

TEST_P(Inflation, AnObjectMayHoldAnotherAndALongArray) {
    seal::DynArray<std::uint64_t> array(300000);
    array[299999] = 7;
    read_members(framed(saved(array, GetParam()) + saved(array), GetParam()), [&](std::istream &in) {
        for (int round = 0; round < 2; round++) {
            seal::DynArray<std::uint64_t> loaded;
            loaded.load(in);
            EXPECT_TRUE(saved(loaded) == saved(array));
        }
    });
}

TEST_P(Inflation, KeptStateGivesStocksBytesWhateverCameBefore) {
    fixtures::Random random(1);
    std::uint64_t kept = 0;
    for (const std::size_t words : {700, 1, 32000, 64, 32700, 4096, 33000, 0, 16384, 5, 9000}) {
        Plaintext plain(words);
        const std::uint64_t bound = words % 3 == 0 ? 5 : words % 3 == 1 ? 1ULL << 36 : UINT64_MAX;
        std::generate_n(plain.data(), words, [&] { return random.below(bound); });
        const std::string expected = (fixtures::stock_seal(), saved(plain, GetParam()));
        sealjet::reset_statistics();
        EXPECT_TRUE(saved(plain, GetParam()) == expected) << words;
        kept += count_of("kept_codec");

        // A load that fails halfway leaves its state to the next one.
        std::string members;
        const auto load = [&](const std::string &bytes) {
            std::istringstream stream(bytes);
            const auto read = [&](std::istream &in, seal::SEALVersion) {
                members = take(in, saved(plain).size() - 16);
            };
            seal::Serialization::Load(read, stream, false);
        };
        EXPECT_NE(exception_from([&] { load(expected.substr(0, 20) + std::string(expected.size(), 'x')); }), "");
        sealjet::reset_statistics();
        load(expected);
        EXPECT_TRUE(members == saved(plain).substr(16)) << words;
        EXPECT_EQ(count_of("kept_codec"), 1U);
    }
    EXPECT_GE(kept, 8U);
}

TEST_P(Inflation, NoStateIsKeptOfASecretKey) {
    const Rig rig({scheme_type::bfv, 1024, {40, 40}});
    seal::SecretKey key = seal::KeyGenerator(rig.context).secret_key();
    sealjet::reset_statistics();
    for (int round = 0; round < 2; round++) {
        std::istringstream stream(saved(key, GetParam()));
        key.load(rig.context, stream);
    }
    EXPECT_EQ(count_of("kept_codec"), 0U);
}

TEST(InflatedChecksum, IsMetBeforeTheTargetChanges) {
    Rig rig({scheme_type::ckks, 4096, {50, 50, 50}});
    std::string bytes = saved(rig.ciphertext(rig.top()), compr_mode_type::zlib);
    bytes.back() ^= 1;
    Ciphertext target;
    std::istringstream stream(bytes);
    const std::string exception = exception_from([&] { target.unsafe_load(rig.context, stream); });
    if (!fixtures::is_release_at_least(4, 3, 3)) {
        EXPECT_PRED_FORMAT2(testing::IsSubstring, "logic_error: stream decompression failed", exception);
        EXPECT_EQ(target.size(), 0U);
    }
}

} // namespace
} // namespace tests
