// Independent calls run in batches whatever they are, and whichever threads make them.
#include "support/backends.h"
#include "support/calls.h"

#include <future>
#include <numeric>

namespace tests {
namespace {

using fixtures::ScopedSetting;

BACKEND_SUITE(Batches, every_backend());
BACKEND_SUITE(DeviceBatches, device_backends());
BACKEND_SUITE(CpuProducts, arithmetic_of("cpu"));

/// More than one launch lists.
constexpr std::size_t count = 37;

TEST_P(DeviceBatches, BfvProductsShareTheirFactors) {
    for (const std::vector<int> &bits : {std::vector{60, 50, 55}, std::vector{36, 36, 37}}) {
        Rig rig({scheme_type::bfv, 2048, bits});
        const auto &ev = rig.evaluator;
        const State state = make_state(rig, rig.top());
        for (const bool are_squares : {false, true}) {
            const Call products = CALL({
                std::vector<Ciphertext> all(count);
                Ciphertext sum;
                for (std::size_t i = 0; i < count; i++) {
                    ev.add(s.a, s.b, sum);
                    const Ciphertext &first = i % 2 == 0 ? s.a : i % 3 == 0 ? sum : s.b;
                    ev.multiply(first, are_squares ? first : i % 5 == 0 ? s.a : s.b, all[i]);
                }
                for (const Ciphertext &product : all) {
                    s.see(saved(product));
                }
            });
            expect_same_as_stock(rig, state, {products}, Start::on_host);
            EXPECT_GE(count_of("batched_step"), count - 1);
            EXPECT_GE(count_of("shared_factor"), count / 2);
        }
    }
}

/// Products of `factors` with each other, each of which is read before the next is made.
Call table_of_products(const Rig &rig, std::size_t factors, int rounds) {
    const auto run = [&rig, factors, rounds](State &s) {
        std::vector<Ciphertext> all(factors, s.a);
        for (std::size_t i = 1; i < factors; i++) {
            rig.evaluator.add(all[i - 1], s.b, all[i]);
        }
        for (int round = 0; round < rounds; round++) {
            for (std::size_t i = 0; i < factors; i++) {
                rig.evaluator.multiply(all[i], all[(i + round % 3) % factors], s.out);
                s.see(saved(s.out));
            }
        }
    };
    return {"a table of products", run, Expect::returns};
}

TEST_P(CpuProducts, KeepTheExtensionOfAFactorUntilItChanges) {
    Rig rig({scheme_type::bfv, 2048, {60, 50, 36, 55}});
    const auto &ev = rig.evaluator;
    const auto multiply = [&](State &s) {
        for (int round = 0; round < 4; round++) {
            Ciphertext sum;
            ev.add(s.a, s.b, sum);
            ev.multiply_inplace(sum, s.b);
            ev.multiply(s.a, s.b, s.out);
            s.see(saved(s.out)), s.see(saved(sum));
            ev.square(s.a, s.out);
            s.see(saved(s.out));
        }
    };
    const Calls changes = {
        CALL(ev.negate_inplace(s.a)),
        CALL(s.b.data(1)[7] = 1),
        CALL(std::swap(s.a, s.b)),
        CALL(ev.mod_switch_to_next_inplace(s.a), ev.mod_switch_to_next_inplace(s.b)),
    };
    for (const char *transparency : {"late", "immediate"}) {
        const ScopedSetting setting("SEALJET_TRANSPARENCY", transparency);
        for (const Call &change : changes) {
            const Call call{change.name, [&](State &s) { multiply(s), change.run(s), multiply(s); }, Expect::returns};
            expect_same_as_stock(rig, fixtures::unexposed(make_state(rig, rig.top())), {call}, Start::on_host);
            EXPECT_GE(count_of("shared_factor"), 16U) << change.name << ", " << transparency;
        }
    }
}

TEST_P(CpuProducts, KeepOnlyTheExtensionsThatTheHostCacheHolds) {
    Rig rig({scheme_type::bfv, 2048, {36, 36, 37}});
    const State state = fixtures::unexposed(make_state(rig, rig.top()));
    const auto shared_with = [&](const char *cap) {
        const ScopedSetting cache("SEALJET_HOST_CACHE", cap);
        expect_same_as_stock(rig, state, {table_of_products(rig, 12, 6)}, Start::on_host);
        return count_of("shared_factor");
    };
    const std::uint64_t with_none = shared_with("0"), with_some = shared_with("512K"), with_all = shared_with("auto");
    EXPECT_EQ(with_none, 0U);
    EXPECT_GT(with_some, 0U);
    EXPECT_GT(with_all, 2 * with_some);
}

TEST_P(CpuProducts, DropAnIdleExtensionForANewOne) {
    const ScopedSetting room_for_one("SEALJET_HOST_CACHE", "224K");
    Rig rig({scheme_type::bfv, 2048, {36, 36, 37}});
    const State state = fixtures::unexposed(make_state(rig, rig.top()));
    for (const Ciphertext *factor : {&state.a, &state.b}) {
        sealjet::reset_statistics();
        for (int round = 0; round < 5; round++) {
            Ciphertext square;
            rig.evaluator.square(*factor, square);
            sealjet::synchronize();
        }
        EXPECT_EQ(count_of("shared_factor"), 2U);
    }
}

TEST_P(Batches, PlaintextsAreLiftedTogether) {
    Rig rig({scheme_type::bfv, 2048, {60, 18, 55}});
    std::vector<Plaintext> plains(count);
    for (std::size_t i = 0; i < count; i++) {
        plains[i] = rig.coefficient_plaintext(i < 3 ? 77 : 2048);
    }
    const Call lifts = CALL({
        std::vector<Plaintext> all = plains;
        for (Plaintext &plain : all) {
            rig.evaluator.transform_to_ntt_inplace(plain, rig.top());
        }
        for (const Plaintext &plain : all) {
            s.see(saved(plain));
        }
    });
    expect_same_as_stock(rig, {}, {lifts}, Start::on_host);
    EXPECT_EQ(count_of("batched_step"), count);
}

/// The batch encodings that were left to the device.
std::uint64_t encodings_on_device() {
    const std::string json = sealjet::statistics_json();
    const std::size_t start = json.find(R"("batch_encode")");
    const std::string own = json.substr(start, json.find("declined", start) - start);
    const std::size_t place = own.find('"' + sealjet::setting("SEALJET_BACKEND") + "\": ");
    return place == std::string::npos ? 0 : std::stoull(own.substr(own.find(' ', place)));
}

TEST_P(DeviceBatches, ATablesEntriesAreEncodedThereAndWaitedForTogether) {
    constexpr std::size_t entries = 32 + count;
    for (const auto scheme : fixtures::schemes) {
        if (scheme == scheme_type::ckks) {
            continue;
        }
        Rig rig({scheme, 1024, {60, 40, 55}});
        const seal::BatchEncoder encoder(rig.context);
        const State state = fixtures::unexposed(make_state(rig, rig.top()));
        for (const bool is_flushed : {false, true}) {
            Call scan = CALL({
                Ciphertext factor = s.a;
                if (!factor.is_ntt_form()) {
                    rig.evaluator.transform_to_ntt_inplace(factor);
                }
                saved(factor);
                std::vector<Plaintext> table(entries);
                for (std::size_t i = 0; i < entries; i++) {
                    std::vector<std::int64_t> values(i % 2 == 0 ? 1024 : 5);
                    std::iota(values.begin(), values.end(), -static_cast<std::int64_t>(i));
                    encoder.encode(values, table[i]);
                    if (i + 1 < entries) {
                        rig.evaluator.transform_to_ntt_inplace(table[i], rig.top());
                    }
                }
                if (is_flushed) {
                    sealjet::synchronize();
                }
                for (std::size_t i = 0; i + 1 < entries; i++) {
                    rig.evaluator.multiply_plain(factor, table[i], s.b);
                    i == 0 ? void(s.out = s.b) : rig.evaluator.add_inplace(s.out, s.b);
                }
                s.see(saved(table.back()) + saved(table[40]));
            });
            scan.expect = Expect::returns;
            expect_same_as_stock(rig, state, {scan}, Start::on_host);
            EXPECT_EQ(encodings_on_device(), count);
            EXPECT_LE(count_of("waits"), 4U);
        }
    }
}

TEST_P(Batches, MessagesAreEncodedTogether) {
    Rig rig({scheme_type::ckks, 2048, {60, 40, 55}});
    std::vector<std::vector<std::complex<double>>> messages(count);
    std::generate(messages.begin(), messages.end(), [&] { return rig.slot_values(); });
    const Call encodings = CALL({
        std::vector<Plaintext> all(count);
        for (std::size_t i = 0; i < count; i++) {
            const double scale = i == 20 ? 1e9 : 1e12;
            if (i % 11 < 2) {
                rig.encoder().encode(std::vector{messages[i][0].real(), 2.0, -3.0}, rig.top(), scale, all[i]);
            } else {
                rig.encoder().encode(messages[i], rig.top(), scale, all[i]);
            }
        }
        for (const Plaintext &plain : all) {
            s.see(saved(plain));
        }
    });
    expect_same_as_stock(rig, {}, {encodings}, Start::on_host);
    EXPECT_EQ(count_of("batched_step"), count);
}

/// Each record's chain has many results, of which few are alive at once. All of them would fill the host's budget.
TEST_P(Batches, ALoopOfLongChainsRunsManyAbreast) {
    const ScopedSetting threads("SEALJET_THREADS", "4");
    Rig rig({scheme_type::ckks, 4096, {50, 40, 50}});
    const Call loop = CALL({
        std::vector<Ciphertext> records(16, s.a);
        for (Ciphertext &record : records) {
            for (int step = 0; step < 50; step++) {
                rig.conjugate(record, record);
            }
        }
        rig.evaluator.add_many(records, s.out);
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), {loop}, Start::on_host);
    EXPECT_EQ(count_of("flushes"), 1U);
    EXPECT_GE(count_of("batched_step"), 16U * 49);
}

/// Each thread reads every result, and so has only one key switch at a time.
TEST_P(DeviceBatches, KeySwitchesOfDifferentThreadsJoin) {
    constexpr std::size_t threads = 6;
    for (const auto scheme : fixtures::schemes) {
        for (const int kind : {0, 1, 2, 3}) {
            const bool rotates = kind % 2 == 0;
            const bool has_one_key = kind < 2;
            Rig rig({scheme, 1024, {60, 50, 55}});
            const std::vector<std::uint32_t> elements{3, 5, 7, 9, 27, 2047};
            const seal::GaloisKeys galois = rig.make_galois_keys(elements, 1);
            std::vector<seal::RelinKeys> relin;
            std::vector<Ciphertext> sources;
            for (std::size_t thread = 0; thread < threads; thread++) {
                relin.push_back(rig.make_relin_keys(3, thread));
                sources.push_back(fixtures::unexposed(rig.ciphertext(rig.top(), rotates ? 2 : 3)));
            }
            const auto compute = [&](std::size_t thread) {
                const std::size_t key = has_one_key ? 0 : thread;
                Ciphertext result;
                rig.evaluator.negate(sources[thread], result);
                rotates ? rig.evaluator.apply_galois_inplace(result, elements[key], galois)
                        : rig.evaluator.relinearize_inplace(result, relin[key]);
                if (thread % 2 == 0) {
                    divide(rig, result);
                }
                return saved(result);
            };
            std::vector<std::string> expected;
            for (const auto stock = fixtures::stock_seal(); expected.size() < threads;) {
                expected.push_back(compute(expected.size()));
            }
            sealjet::reset_statistics();
            // Whether two meet is up to the scheduler.
            for (int round = 0; round < 2000 && count_of("joined_switch") < 2 * threads; round++) {
                std::vector<std::future<bool>> runs;
                runs.reserve(threads);
                for (std::size_t thread = 0; thread < threads; thread++) {
                    runs.push_back(std::async(std::launch::async, [&, thread] {
                        return compute(thread) == expected[thread] && compute(thread) == expected[thread];
                    }));
                }
                for (auto &run : runs) {
                    ASSERT_TRUE(run.get()) << describe(rig.parameters) << ", kind " << kind;
                }
            }
            EXPECT_GT(count_of("joined_switch"), 0U) << describe(rig.parameters) << ", kind " << kind;
        }
    }
}

} // namespace
} // namespace tests
