// Calls that only read an array which the program has a pointer into are recorded, and notice any write through that.
#include "support/backends.h"
#include "support/calls.h"

#include <unistd.h>

#include <future>

namespace tests {
namespace {

BACKEND_SUITE(Held, every_route());
BACKEND_SUITE(HeldOnDevice, device_backends());

Parameters parameters(scheme_type scheme) {
    return {scheme, 1024, {50, 40, 55}};
}

using Write = std::function<void(std::uint64_t *word, std::uint64_t value)>;

std::vector<Write> ways_to_write() {
    return {
        [](std::uint64_t *word, std::uint64_t value) { *word = value; },
        [](std::uint64_t *word, std::uint64_t value) { std::async(std::launch::async, [&] { *word = value; }).get(); },
        [](std::uint64_t *word, std::uint64_t value) {
            std::array<int, 2> ends{};
            ASSERT_EQ(pipe(ends.data()), 0);
            ASSERT_EQ(write(ends[1], &value, sizeof value) + read(ends[0], word, sizeof value), 16);
            close(ends[0]), close(ends[1]);
        },
    };
}

TEST_P(Held, EachCallSeesTheWordsOfItsOwnTime) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        for (const Write &write : ways_to_write()) {
            const Call scan = CALL({
                seal::GaloisKeys keys = rig.conjugation_key();
                Ciphertext &entry = keys.data()[seal::GaloisKeys::get_index(rig.conjugation_element())][1].data();
                const std::array words{s.a.data(), s.a.data() + s.a.dyn_array().size() - 1, s.b.data() + 1500,
                                       s.plain.data() + 1023, entry.data() + 77};
                Ciphertext term;
                for (std::size_t turn = 0; turn < 4 * words.size(); turn++) {
                    ev.multiply_plain(s.a, s.plain, term);
                    term.scale() = s.b.scale();
                    ev.add_inplace(term, s.b);
                    ev.apply_galois_inplace(term, rig.conjugation_element(), keys);
                    turn == 0 ? void(s.out = term) : ev.add_inplace(s.out, term);
                    if (turn % 4 == 3) {
                        write(words.at(turn / 4), turn);
                    }
                }
            });
            expect_same_as_stock(rig, make_state(rig, rig.top()), {scan}, Start::on_host);
            EXPECT_GE(count_of("unchanged_operand"), 30U);
        }
    }
}

TEST_P(Held, AWordThatIsNoLongerReducedGoesToSeal) {
    Rig rig(parameters(scheme_type::ckks));
    Call products = CALL({
        std::uint64_t *const words = s.b.data();
        for (int turn = 0; turn < 5; turn++) {
            words[9] = turn == 3 ? UINT64_MAX : 9;
            rig.evaluator.multiply(s.a, s.b, s.out);
            s.see(saved(s.out));
        }
    });
    products.expect = Expect::returns;
    expect_same_as_stock(rig, make_state(rig, rig.top()), {products}, Start::on_host);
    EXPECT_EQ(calls_declined(), 1U);
}

TEST_P(HeldOnDevice, AnUnchangedOperandStaysThereWithinTheHostCache) {
    Rig rig(parameters(scheme_type::bfv));
    const State s = fixtures::unexposed(make_state(rig, rig.top()));
    for (const bool has_cache : {true, false}) {
        const fixtures::ScopedSetting cache("SEALJET_HOST_CACHE", has_cache ? "auto" : "0");
        Plaintext filter = s.plain;
        ASSERT_NE(filter.data(), nullptr);
        Ciphertext product;
        for (int request = 0; request < 3; request++) {
            sealjet::reset_statistics();
            rig.evaluator.multiply_plain(s.a, filter, product);
        }
        EXPECT_EQ(count_of("bytes_uploaded"), has_cache ? 0 : sizeof(std::uint64_t) * 1024);
        EXPECT_EQ(count_of("host_cache_bytes"), has_cache ? sizeof(std::uint64_t) * 1024 : 0);
        filter.release();
        EXPECT_EQ(count_of("host_cache_bytes"), 0U);
    }
}

} // namespace
} // namespace tests
