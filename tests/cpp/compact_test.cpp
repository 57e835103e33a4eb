// Switching keys wait as seeds and packed words, and a key switch unpacks only what its level uses.
#include "support/backends.h"
#include "support/calls.h"
#include "support/process.h"

#include <algorithm>
#include <future>

namespace tests {
namespace {

using fixtures::schemes;
using fixtures::ScopedSetting;

BACKEND_SUITE(CompactKeys, every_route());
BACKEND_SUITE(CompactKeysOnDevice, device_backends());
BACKEND_SUITE(CompactKeysOnHost, arithmetic_of("cpu"));
BACKEND_SUITE(CompactKeysOnDevices, several_devices());

constexpr std::size_t degree = 2048;
constexpr std::size_t entries = 6;

/// The fifth prime and the special one each reject one word in 17. So the special prime's limb depends on one that a
/// low level skips.
Parameters parameters(scheme_type scheme) {
    Parameters result(scheme, degree, {50, 27, 40, 60, 59, 33, 58});
    std::uint64_t prime = (UINT64_MAX / 17 >> 12 << 12) + 1;
    for (const std::size_t place : {4, 6}) {
        do {
            prime += 4096;
        } while (!seal::Modulus(prime).is_prime());
        result.primes[place] = prime;
    }
    return result;
}

/// Galois keys whose entries each have a seed of their own, as bytes.
struct SeededKeys {
    SeededKeys(const Rig &rig, const std::vector<std::uint32_t> &all) : rig(rig), elements(all) {
        const seal::GaloisKeys keys = rig.make_galois_keys(elements, 1);
        for (const std::uint32_t element : elements) {
            for (const seal::PublicKey &entry : keys.key(element)) {
                bytes.push_back(seeded(entry.data(), bytes.size()));
            }
        }
    }

    seal::GaloisKeys loaded() const {
        seal::GaloisKeys keys;
        keys.parms_id() = rig.context.key_parms_id();
        keys.data().resize(rig.parameters.degree);
        for (std::size_t number = 0; number < bytes.size(); number++) {
            const std::size_t index = seal::GaloisKeys::get_index(elements[number * elements.size() / bytes.size()]);
            load(keys.data()[index].emplace_back(), rig, bytes[number]);
        }
        return keys;
    }

    const Rig &rig;
    std::vector<std::uint32_t> elements;
    std::vector<std::string> bytes;
};

/// A ciphertext for each number of limbs, from one up.
std::vector<Ciphertext> operands_of(Rig &rig) {
    std::vector<Ciphertext> operands;
    for (const seal::parms_id_type &level : rig.levels()) {
        operands.insert(operands.begin(), rig.ciphertext(level));
    }
    return operands;
}

std::string rotated(const Rig &rig, const Ciphertext &operand, std::uint32_t element, const seal::GaloisKeys &keys) {
    Ciphertext result;
    rig.evaluator.apply_galois(operand, element, keys, result);
    return saved(result);
}

/// Forks that make or load keys with their own code have no compact ones.
bool has_compact_keys(const SeededKeys &seeds) {
    sealjet::reset_statistics();
    seeds.loaded();
    return sealjet::statistics().declined_calls == 0;
}

void expect_every_order_of_levels(scheme_type scheme) {
    Rig rig(parameters(scheme));
    const SeededKeys seeds(rig, {3, 5, 9});
    const std::vector<Ciphertext> operands = operands_of(rig);
    if (!has_compact_keys(seeds)) {
        GTEST_SKIP() << "this fork expands seeds with its own code";
    }
    const Call up_and_down = CALL({
        const seal::GaloisKeys keys = seeds.loaded();
        for (const std::size_t limbs : {2, 1, 3, 2, 6, 4}) {
            s.see(rotated(rig, operands[limbs - 1], 3, keys));
        }
    });
    // The keys of one batch have been cut differently before.
    const Call batches = CALL({
        const seal::GaloisKeys keys = seeds.loaded();
        s.see(rotated(rig, operands[2], 5, keys));
        s.see(rotated(rig, operands[5], 9, keys));
        std::vector<Ciphertext> results(6);
        for (std::size_t i = 0; i < results.size(); i++) {
            rig.evaluator.apply_galois(i < 3 ? operands[1] : results[i - 3], seeds.elements[i % 3], keys, results[i]);
        }
        rig.evaluator.add_many(results, s.out);
    });
    const Call held_target = CALL({
        s.out = operands[1];
        const std::uint64_t *const words = s.out.data();
        rig.evaluator.apply_galois_inplace(s.out, 5, seeds.loaded());
        s.seen.push_back(*words);
    });
    for (const Call &call : expecting(Expect::returns, {up_and_down, batches, held_target})) {
        expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
        EXPECT_EQ(count_of("compact_entry"), seeds.bytes.size()) << call.name;
        EXPECT_GE(count_of("cut_entry"), 2U) << call.name;
    }
}

TEST_P(CompactKeys, ServeEveryLevelInAnyOrder) {
    std::for_each(schemes.begin(), schemes.end(), expect_every_order_of_levels);
}

TEST_P(CompactKeysOnDevices, ServeEveryLevelInAnyOrder) {
    expect_every_order_of_levels(scheme_type::ckks);
}

TEST_P(CompactKeysOnHost, ServeEveryLevelInAnyOrder) {
    expect_every_order_of_levels(scheme_type::ckks);
    const ScopedSetting no_cache("SEALJET_HOST_CACHE", "0");
    expect_every_order_of_levels(scheme_type::ckks);
}

TEST_P(CompactKeys, EveryWayToTheirWordsFindsThem) {
    Rig rig(parameters(scheme_type::ckks));
    const SeededKeys seeds(rig, {3});
    const Ciphertext low = operands_of(rig)[1];
    seal::GaloisKeys keys;
    const auto use = [&](State &s, const seal::GaloisKeys &own) { s.see(rotated(rig, low, 3, own)); };
    const auto entry = [&](std::size_t number) -> Ciphertext & { return keys.data()[1][number].data(); };
    const auto use_elsewhere = [&] {
        return std::async(std::launch::async, [&] { return rotated(rig, low, 3, keys); });
    };
    const Calls uses = {
        CALL(s.see(saved(keys))),
        CALL(use(s, keys), s.see(saved(keys)), use(s, keys)),
        CALL(use(s, keys), entry(1).data(1)[0] = 1, use(s, keys), s.see(saved(keys))),
        CALL(seal::GaloisKeys copy; copy = keys;
             entry(0).data()[0] = 1, use(s, copy), use(s, keys), s.see(saved(copy))),
        CALL(const seal::GaloisKeys copy = keys; keys = {}, use(s, copy), s.see(saved(copy))),
        CALL(rig.evaluator.apply_galois(low, 3, keys, s.out), keys = {}),
        CALL(rig.evaluator.apply_galois(low, 3, keys, s.out), entry(0).data()[0] = 1),
        CALL(s.seen.push_back(seal::is_valid_for(keys, rig.context)), s.seen.push_back(entry(2).is_transparent())),
        CALL(auto other = use_elsewhere(); s.see(saved(keys)), s.see(other.get())),
        CALL(sealjet::prefetch(rig.context, keys), use(s, keys), s.see(saved(keys))),
    };
    for (const Call &one : uses) {
        const Call call{one.name, [&](State &s) { keys = seeds.loaded(), one.run(s); }, Expect::returns};
        expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
    }
}

TEST_P(CompactKeys, ThatWereMadeHereHaveStocksBytes) {
    const ScopedSetting on_host("SEALJET_SECRETS", "host");
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const Ciphertext low = operands_of(rig)[2];
        seal::KeyGenerator generator = construct<seal::KeyGenerator>(rig.context);
        const Call call = CALL({
            seal::GaloisKeys galois;
            seal::RelinKeys relin;
            generator.create_galois_keys(std::vector<std::uint32_t>{3, 5}, galois);
            generator.create_relin_keys(relin);
            rig.evaluator.relinearize(s.product, relin, s.out);
            s.see(rotated(rig, low, 5, galois)), s.see(saved(galois)), s.see(saved(relin));
        });
        expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, {call}), Start::on_host);
        if (sealjet::statistics().declined_calls == 0) {
            EXPECT_EQ(count_of("compact_entry"), 3 * entries);
        }
    }
}

TEST_P(CompactKeys, AnEntryWithAWordThatIsNotReducedIsRefusedAsInStock) {
    Rig rig(parameters(scheme_type::ckks));
    Ciphertext entry = rig.make_public_key(1).data();
    entry.data()[degree + 5] = rig.parameters.primes[1].value();
    const std::string bytes = seeded(entry, 3);
    const Call call = CALL(seal::PublicKey key; load(key, rig, bytes); s.out = key.data());
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::throws, {call}), Start::on_host);
}

TEST_P(CompactKeysOnDevice, OnlyThePackedLimbsOfTheLevelGoUp) {
    Rig rig(parameters(scheme_type::ckks));
    const SeededKeys seeds(rig, {3});
    if (!has_compact_keys(seeds)) {
        GTEST_SKIP() << "this fork expands seeds with its own code";
    }
    const seal::GaloisKeys keys = seeds.loaded();
    const std::vector<Ciphertext> operands = operands_of(rig);
    const auto uploaded_for = [&](std::size_t limbs) {
        sealjet::prefetch(rig.context, operands[limbs - 1]);
        sealjet::reset_statistics();
        rotated(rig, operands[limbs - 1], 3, keys);
        return count_of("bytes_uploaded");
    };
    EXPECT_EQ(uploaded_for(2), 2 * degree * (50 + 27 + 60) / 8);
    EXPECT_EQ(uploaded_for(1), 0U);
    EXPECT_EQ(uploaded_for(3), 3 * degree * (50 + 27 + 40 + 60) / 8);
}

TEST_P(CompactKeysOnDevice, BeyondTheCardAreEvictedUnsavedAndMakeWayForTheNext) {
    Rig rig(parameters(scheme_type::ckks));
    const SeededKeys seeds(rig, {3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31, 33});
    const ScopedSetting cap("SEALJET_DEVICE_MEMORY", "14M");
    const Call chain = CALL({
        const seal::GaloisKeys keys = seeds.loaded();
        for (const std::uint32_t element : seeds.elements) {
            rig.evaluator.apply_galois_inplace(s.a, element, keys);
        }
        sealjet::synchronize();
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, {chain}), Start::on_host);
    EXPECT_GE(count_of("key_ahead"), 2U);
    EXPECT_LT(count_of("bytes_downloaded"), mebibyte);
}

void expect_little_resident_memory() {
    const ScopedSetting backend("SEALJET_BACKEND", "cpu");
    Rig rig({scheme_type::ckks, 16384, {50, 40, 40, 40, 40, 40, 40, 40, 50}});
    seal::KeyGenerator generator = construct<seal::KeyGenerator>(rig.context);
    const std::vector<std::uint32_t> elements = {3};
    const std::string bytes = saved(generator.create_galois_keys(elements));
    const Ciphertext low = operands_of(rig)[0];
    const auto expect_share_of_stock = [&](const auto &make) {
        constexpr std::size_t key_bytes = std::size_t{8} * 2 * 9 * 16384 * sizeof(std::uint64_t);
        std::vector<seal::GaloisKeys> keys(16);
        const std::size_t before = Usage().resident;
        for (seal::GaloisKeys &one : keys) {
            make(one), rotated(rig, low, 3, one);
        }
        EXPECT_LT(Usage().resident, before + keys.size() * key_bytes * 45 / 100);
        return keys;
    };
    // These stay, so that the loads cannot take over their memory. A fork's own code makes keys whole.
    std::vector<seal::GaloisKeys> made;
    if (sealjet::statistics().declined_calls == 0) {
        made = expect_share_of_stock([&](auto &keys) { generator.create_galois_keys(elements, keys); });
    }
    expect_share_of_stock([&](auto &keys) { load(keys, rig, bytes); });
}

TEST(CompactKeysInMemory, TakeUnderHalfOfStocksEvenOnceUsedAtALowLevel) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(expect_little_resident_memory());
}

} // namespace
} // namespace tests
