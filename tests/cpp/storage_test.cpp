// Copies, moves, resizing and raw pointers behave as if the words had never left the host.
#include "support/backends.h"
#include "support/calls.h"

#include <utility>

namespace tests {
namespace {

using fixtures::ScopedSetting;

BACKEND_SUITE(Storage, every_route());

constexpr std::size_t poly_words = 3 * std::size_t{1024};

/// Runs the calls that `make_calls` gives for each scheme, in each of the pointer modes.
void check(const std::vector<std::string> &pointer_modes, Calls (*make_calls)(const Rig &)) {
    for (const auto &mode : pointer_modes) {
        SCOPED_TRACE(mode + " pointers");
        const ScopedSetting pointers("SEALJET_POINTERS", mode);
        for (const auto scheme : fixtures::schemes) {
            Rig rig({scheme, 1024, {60, 40, 50, 55}});
            expect_same_as_stock(rig, make_state(rig, rig.top()), make_calls(rig));
        }
    }
}

void see_words(State &s, const std::uint64_t *words, std::size_t count) {
    s.seen.insert(s.seen.end(), words, words + count);
}

TEST_P(Storage, CopiesAreIndependent) {
    check({"stable", "transient"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL(ev.negate_inplace(s.a), s.out = s.a, ev.add_inplace(s.a, s.b)),
            CALL(ev.negate_inplace(s.a), s.out = s.a, ev.add_inplace(s.out, s.b)),
            CALL(ev.negate_inplace(s.a), s.out = s.a, s.a[5] = 1, ev.add(s.a, s.out, s.b)),
            CALL(ev.negate_inplace(s.a), s.out = s.a, s.out[5] = 1, ev.add(s.a, s.out, s.b)),
            CALL(ev.negate_inplace(s.a), s.out = Ciphertext(s.a, seal::MemoryPoolHandle::New()), s.a.release()),
            CALL(ev.negate_inplace(s.a), s.product = s.a, ev.square_inplace(s.product)),
            CALL({
                ev.negate_inplace(s.a);
                const Ciphertext &same = s.a;
                s.a = same;
                ev.negate_inplace(s.a);
            }),
            CALL(ev.add_plain_inplace(s.a, s.plain), s.plain_out = s.plain, s.plain[7] = 1,
                 ev.add_plain_inplace(s.a, s.plain), ev.add_plain_inplace(s.b, s.plain_out)),
        };
    });
}

TEST_P(Storage, MovesAndSwaps) {
    check({"stable", "transient"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL(ev.negate_inplace(s.a), std::swap(s.a, s.product), ev.sub(s.a, s.product, s.out)),
            CALL(ev.negate_inplace(s.a), s.out = std::exchange(s.a, Ciphertext()), ev.add(s.out, s.b, s.a)),
            CALL(ev.negate_inplace(s.a), ev.negate_inplace(s.b), s.b = std::exchange(s.a, Ciphertext())),
            // A growing vector moves its elements.
            CALL({
                std::vector<Ciphertext> terms{s.a};
                while (terms.size() < 9) {
                    terms.emplace_back();
                    ev.add(terms[terms.size() - 2], s.b, terms.back());
                }
                ev.add_many(terms, s.out);
            }),
        };
    });
}

TEST_P(Storage, ResizingAndReserving) {
    check({"stable", "transient"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL(ev.negate_inplace(s.a), s.a.resize(4), ev.add(s.a, s.product, s.out)),
            CALL(ev.negate_inplace(s.product), s.product.resize(2), ev.add(s.a, s.product, s.out)),
            // The third polynomial comes back as zeros, not as what it was.
            CALL(ev.negate_inplace(s.product), s.product.resize(2), s.product.resize(3), ev.negate(s.product, s.out)),
            CALL(ev.relinearize_inplace(s.product, rig.relin_keys()), s.product.resize(3), ev.negate(s.product, s.out)),
            CALL(ev.negate_inplace(s.a), s.out = s.a, s.out.resize(3), ev.add_inplace(s.out, s.product)),
            CALL(ev.negate_inplace(s.a), s.a.reserve(7), ev.negate(s.a, s.out)),
            CALL(ev.negate_inplace(s.product), s.product.reserve(2), ev.negate(s.product, s.out)),
            CALL(ev.negate_inplace(s.a), s.a.resize(0), s.a.resize(2), ev.add_inplace(s.a, s.b)),
            CALL(ev.negate_inplace(s.a), s.a.release(), ev.negate(s.b, s.a)),
            CALL(ev.negate_inplace(s.a), load(s.a, rig, saved(s.product)), ev.negate_inplace(s.a)),
        };
    });
}

/// The words keep their places in the buffer, so they end up in other limbs.
TEST_P(Storage, ResizingToAnotherLevel) {
    check({"stable"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        const Calls calls = {
            CALL(ev.negate_inplace(s.a), s.a.resize(rig.context, rig.context.last_parms_id(), 2)),
            CALL(ev.mod_switch_to_next_inplace(s.a), s.a.resize(rig.context, rig.top(), 2)),
            CALL(ev.negate_inplace(s.a), s.a.resize(rig.context, rig.context.last_parms_id(), 6),
                 ev.negate_inplace(s.a)),
        };
        return expecting(Expect::returns, calls);
    });
}

TEST_P(Storage, EveryAccessorSeesTheResult) {
    check({"stable", "transient"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL(ev.negate_inplace(s.a), see_words(s, s.a.data(), 2 * poly_words)),
            CALL(ev.negate_inplace(s.a), see_words(s, std::as_const(s.a).data(1), poly_words)),
            CALL(ev.negate_inplace(s.a), s.seen.push_back(std::as_const(s.a)[poly_words + 9])),
            CALL(ev.negate_inplace(s.a), s.seen.push_back(s.a.dyn_array()[9])),
            CALL(ev.negate_inplace(s.a), s.seen.push_back(s.a.dyn_array().at(9))),
            CALL(ev.negate_inplace(s.a), see_words(s, s.a.dyn_array().cend() - 4, 4)),
            CALL(ev.negate_inplace(s.a), see_words(s, s.a.dyn_array().span().data(), 4)),
            CALL(ev.negate_inplace(s.a), s.seen.push_back(seal::util::iter(s.a)[1][2][3])),
            CALL(ev.negate_inplace(s.a), s.see(saved(s.a.dyn_array()))),
            CALL(ev.negate_inplace(s.a), s.seen.push_back(seal::is_valid_for(s.a, rig.context))),
        };
    });
}

/// Leaves in `plain_out` a plaintext that a backend has computed.
void compute_plaintext(const Rig &rig, State &s) {
    if (rig.is(scheme_type::ckks)) {
        rig.encoder().encode(s.values, Rig::scale, s.plain_out);
    } else {
        rig.evaluator.transform_to_ntt(s.plain, rig.top(), s.plain_out);
    }
}

TEST_P(Storage, ComputedPlaintexts) {
    check({"stable", "transient"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL(compute_plaintext(rig, s), see_words(s, s.plain_out.data(1000), 100)),
            CALL(compute_plaintext(rig, s), s.see(saved(s.plain_out))),
            CALL(compute_plaintext(rig, s), s.seen.push_back(s.plain_out.nonzero_coeff_count())),
            CALL(compute_plaintext(rig, s), s.seen.push_back(s.plain_out.is_zero())),
            CALL(compute_plaintext(rig, s), s.seen.push_back(s.plain_out == fixtures::unexposed(s.plain_out))),
            CALL(compute_plaintext(rig, s), s.plain_out.set_zero(100), multiply_by_transformed(rig, s.a, s.plain_out)),
            CALL(compute_plaintext(rig, s), s.plain_out = 5),
            CALL(compute_plaintext(rig, s), ev.mod_switch_to_next_inplace(s.plain_out), s.plain_out.shrink_to_fit()),
        };
    });
}

TEST_P(Storage, FreshPointersBetweenCalls) {
    check({"stable", "transient"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL({
                for (std::uint64_t round = 0; round < 3; ++round) {
                    ev.add_inplace(s.a, s.b);
                    see_words(s, s.a.data(), 4);
                    s.a.data(1)[round] = round;
                    s.b[round] = round;
                }
            }),
        };
    });
}

TEST_P(Storage, KeptPointersSeeResults) {
    check({"stable"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL({
                const auto *kept = std::as_const(s.a).data();
                ev.add_inplace(s.a, s.b);
                see_words(s, kept, 2 * poly_words);
            }),
            CALL({
                const auto &kept = s.a[poly_words];
                rig.conjugate(s.a, s.a);
                s.seen.push_back(kept);
            }),
            CALL({
                const auto *kept = s.a.data();
                ev.negate_inplace(s.b);
                s.a = s.b;
                see_words(s, kept, 2 * poly_words);
            }),
            CALL({
                const auto *kept = s.a.data();
                ev.mod_switch_to_next(s.b, s.a);
                see_words(s, kept, poly_words);
            }),
            CALL({
                const auto *kept = s.a.data();
                rig.encryptor().encrypt(s.plain, s.a);
                see_words(s, kept, poly_words);
            }),
            CALL({
                s.a.reserve(3);
                const auto *kept = s.a.data();
                ev.square_inplace(s.a);
                see_words(s, kept, 3 * poly_words);
            }),
            CALL({
                const auto *kept = s.a.data();
                std::swap(s.a, s.b);
                ev.negate_inplace(s.b);
                see_words(s, kept, 4);
            }),
            CALL({
                compute_plaintext(rig, s);
                const auto *kept = s.plain_out.data();
                s.plain_out.set_zero();
                compute_plaintext(rig, s);
                see_words(s, kept, poly_words);
            }),
        };
    });
}

TEST_P(Storage, WritesThroughKeptPointersCount) {
    check({"stable"}, [](const Rig &rig) {
        const auto &ev = rig.evaluator;
        return Calls{
            CALL({
                auto *kept = s.a.data();
                ev.negate_inplace(s.a);
                kept[3] = 1;
                ev.negate_inplace(s.a);
                kept[4] = 2;
            }),
            CALL({
                auto *kept = s.b.data();
                ev.add_inplace(s.a, s.b);
                kept[3] = 1;
                ev.add_inplace(s.a, s.b);
            }),
            CALL({
                auto *kept = s.a.data();
                ev.negate_inplace(s.a);
                s.out = s.a;
                kept[3] = 1;
                ev.negate_inplace(s.out);
            }),
            CALL({
                auto *kept = s.a.data();
                ev.negate_inplace(s.a);
                kept[3] = 1;
                s.out = s.a;
                ev.negate_inplace(s.out);
            }),
            CALL({
                auto *kept = s.plain.data();
                ev.multiply_plain_inplace(s.a, s.plain);
                kept[3] = 1;
                ev.multiply_plain_inplace(s.b, s.plain);
            }),
            CALL({
                seal::RelinKeys keys = rig.relin_keys();
                auto *kept = keys.data()[0][1].data().data();
                ev.relinearize(s.product, keys, s.a);
                kept[3] = 1;
                ev.relinearize(s.product, keys, s.b);
            }),
        };
    });
}

TEST_P(Storage, KeysChangedInPlace) {
    check({"stable", "transient"}, [](const Rig &rig) {
        const auto relinearize_around = [&rig](const std::string &name,
                                               void (*change)(const Rig &, seal::RelinKeys &)) {
            return Call{name, [&rig, change](State &s) {
                            seal::RelinKeys keys = rig.relin_keys();
                            rig.evaluator.relinearize(s.product, keys, s.a);
                            change(rig, keys);
                            rig.evaluator.relinearize(s.product, keys, s.b);
                        }};
        };
        return Calls{
            relinearize_around("loaded",
                               [](const Rig &r, auto &keys) { load(keys, r, saved(r.make_relin_keys(3, 7))); }),
            relinearize_around("assigned",
                               [](const Rig &r, auto &keys) { keys = fixtures::unexposed(r.make_relin_keys(3, 7)); }),
            relinearize_around(
                "generated",
                [](const Rig &r, auto &keys) { construct<seal::KeyGenerator>(r.context).create_relin_keys(keys); }),
            relinearize_around("one word written", [](const Rig &, auto &keys) { keys.data()[0][2].data()[5] = 1; }),
            relinearize_around("components swapped",
                               [](const Rig &, auto &keys) { std::swap(keys.data()[0][1], keys.data()[0][2]); }),
            relinearize_around("one component overwritten",
                               [](const Rig &, auto &keys) { keys.data()[0][2] = keys.data()[0][1]; }),
            CALL({
                auto encryptor = construct<seal::Encryptor>(rig.context, rig.make_public_key(1));
                encryptor.encrypt_zero(s.a);
                encryptor.set_public_key(rig.make_public_key(2));
                encryptor.encrypt_zero(s.b);
            }),
        };
    });
}

TEST_P(Storage, ObjectsSurviveAChangeOfBackend) {
    Rig rig({fixtures::bgv_or_bfv, 1024, {60, 40, 55}});
    const auto detour = [&](const char *backend, State &s) {
        rig.conjugate(s.a, s.a);
        // The reference run stays on stock code throughout.
        const bool reference = sealjet::setting("SEALJET_BACKEND") == "off";
        {
            const ScopedSetting other("SEALJET_BACKEND", reference ? "off" : backend);
            rig.conjugate(s.a, s.b);
            rig.evaluator.negate_inplace(s.a);
        }
        rig.evaluator.multiply(s.a, s.b, s.out);
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()),
                         expecting(Expect::returns, {CALL(detour("off", s)), CALL(detour("cpu", s))}));
    EXPECT_EQ(sealjet::statistics().declined_calls, 0U);
    // Under `auto`, the last call may rightly stay on the CPU, where the detour has left its operands.
    if (GetParam().name != "auto") {
        EXPECT_EQ(sealjet::statistics().backend, GetParam().backend);
    }
}

TEST_P(Storage, ResultsOutliveTheirContext) {
    Rig rig({scheme_type::bfv, 1024, {60, 40, 55}});
    const Calls calls = {
        CALL(Rig(rig.parameters).conjugate(s.a, s.out)),
        CALL(Rig(rig.parameters).evaluator.square_inplace(s.a),
             rig.evaluator.relinearize_inplace(s.a, rig.relin_keys())),
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
}

} // namespace
} // namespace tests
