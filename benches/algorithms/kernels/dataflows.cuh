// The radix-2 dataflows of the cyclic transform. Each takes a polynomial from `input` to `output`, both in natural
// order, through one or two arrays.
#pragma once

#include "block.cuh"
#include "butterflies.cuh"

namespace algorithms {

/// One block's transform, and the steps that the dataflows share. A thread has at least four words.
template <class Word, class Block>
struct Transform {
    using Array = typename Block::template Array<Word>;
    using Factor = typename ShoupButterflies<Word>::Factor;

    DEVICE u32 size() const { return 1U << log_size; }
    DEVICE u32 reversed(u32 i) const { return reverse_word(i) >> (32 - log_size); }

    template <class Body>
    DEVICE void each_word(const Body &body) const {
        block.template each<4>(size(), body);
    }

    template <class Body>
    DEVICE void each_butterfly(const Body &body) const {
        block.template each<2>(size() / 2, body);
    }

    DEVICE void load(const Array &x) const {
        each_word([&](auto i) { x[i] = input[i]; });
    }

    DEVICE void load_reversed(const Array &x) const {
        each_word([&](auto i) { x[reversed(i)] = input[i]; });
    }

    DEVICE void store(const Array &x) const {
        each_word([&](auto i) { output[i] = math.reduce(x[i]); });
    }

    DEVICE void store_reversed(const Array &x) const {
        each_word([&](auto i) { output[i] = math.reduce(x[reversed(i)]); });
    }

    /// Both results are stored after both operands are read, so they may be the same places.
    template <bool InTime>
    DEVICE void butterfly(Word u, Word v, Factor w, Word &first, Word &second) const {
        if constexpr (InTime) {
            math.forward(u, v, w);
        } else {
            math.inverse(u, v, w);
        }
        first = u;
        second = v;
    }

    /// The stage of an in-place transform whose butterflies span `half` words, as a loop over groups and one in them.
    template <bool InTime>
    DEVICE void nested_stage(const Array &x, u32 half) const {
        block.each_nested(
            size() / 2 >> log2_of(half), half, [&](auto k) { return twiddles[half + k]; },
            [&](auto group, auto k, Factor w) {
                Word &u = x[2 * group * half + k];
                Word &v = x[(2 * group + 1) * half + k];
                butterfly<InTime>(u, v, w, u, v);
            });
    }

    /// The same stage in time as a single loop.
    DEVICE void flat_stage(const Array &x, u32 stage) const {
        const u32 half = 1U << stage;
        each_butterfly([&](u32 i) {
            const u32 first = open_gap(i, stage, 1);
            Word &u = x[first];
            Word &v = x[first + half];
            butterfly<true>(u, v, twiddles[half + low_bits(i, stage)], u, v);
        });
    }

    /// With a constant geometry, neighbouring butterflies share a twiddle.
    DEVICE Factor geometry_twiddle(u32 stage, u32 i) const {
        return twiddles[(1U << stage) + (i >> (log_size - 1 - stage))];
    }

    DEVICE void pease_stage(const Array &x, const Array &y, u32 stage) const {
        each_butterfly([&](auto i) {
            butterfly<true>(x[2 * i], x[2 * i + 1], geometry_twiddle(stage, i), y[i], y[i + size() / 2]);
        });
    }

    Block block;
    ShoupButterflies<Word> math;
    /// Entry 2^s + k is the k-th power of the root of order 2^(s + 1), so that a stage reads its own in order.
    const Factor *twiddles;
    u32 log_size;
    const Word *input;
    Word *output;
};

template <class Array>
DEVICE void exchange(Array &x, Array &y) {
    const Array first = x;
    x = y;
    y = first;
}

struct Dit {
    static constexpr u32 arrays = 1;

    template <class T, class Array>
    DEVICE static void run(const T &transform, Array x, Array /*y*/) {
        transform.load_reversed(x);
        for (u32 half = 1; half < transform.size(); half *= 2) {
            transform.template nested_stage<true>(x, half);
        }
        transform.store(x);
    }
};

struct Dif {
    static constexpr u32 arrays = 1;

    template <class T, class Array>
    DEVICE static void run(const T &transform, Array x, Array /*y*/) {
        transform.load(x);
        for (u32 half = transform.size() / 2; half > 0; half /= 2) {
            transform.template nested_stage<false>(x, half);
        }
        transform.store_reversed(x);
    }
};

struct Flat {
    static constexpr u32 arrays = 1;

    template <class T, class Array>
    DEVICE static void run(const T &transform, Array x, Array /*y*/) {
        transform.load_reversed(x);
        for (u32 stage = 0; stage < transform.log_size; ++stage) {
            transform.flat_stage(x, stage);
        }
        transform.store(x);
    }
};

template <bool Copies>
struct Pease {
    static constexpr u32 arrays = 2;

    template <class T, class Array>
    DEVICE static void run(const T &transform, Array x, Array y) {
        transform.load_reversed(x);
        for (u32 stage = 0; stage < transform.log_size; ++stage) {
            transform.pease_stage(x, y, stage);
            if constexpr (Copies) {
                transform.each_word([&](auto i) { x[i] = y[i]; });
            } else {
                exchange(x, y);
            }
        }
        transform.store(x);
    }
};

/// The transpose of Pease's.
struct KornLambiotte {
    static constexpr u32 arrays = 2;

    template <class T, class Array>
    DEVICE static void run(const T &transform, Array x, Array y) {
        transform.load(x);
        for (u32 stage = transform.log_size; stage-- > 0; exchange(x, y)) {
            transform.each_butterfly([&](auto i) {
                transform.template butterfly<false>(x[i], x[i + transform.size() / 2],
                                                    transform.geometry_twiddle(stage, i), y[2 * i], y[2 * i + 1]);
            });
        }
        transform.store_reversed(x);
    }
};

struct Stockham {
    static constexpr u32 arrays = 2;

    template <class T, class Array>
    DEVICE static void run(const T &transform, Array x, Array y) {
        transform.load(x);
        for (u32 half = 1; half < transform.size(); half *= 2, exchange(x, y)) {
            transform.block.each_nested(
                transform.size() / 2 >> log2_of(half), half, [&](auto k) { return transform.twiddles[half + k]; },
                [&](auto group, auto k, auto w) {
                    const auto i = group * half + k;
                    transform.template butterfly<true>(x[i], x[i + transform.size() / 2], w, y[2 * i - k],
                                                       y[2 * i - k + half]);
                });
        }
        transform.store(x);
    }
};

} // namespace algorithms
