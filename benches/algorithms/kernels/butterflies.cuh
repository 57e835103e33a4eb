// Butterflies for moduli at least two bits narrower than the word.
//
// `forward` is Cooley and Tukey's, (x + w y, x - w y), and `inverse` is Gentleman and Sande's, (x + y, w (x - y)).
// `reduce` and `multiply` take a result of either to [0, q).
#pragma once

#include "reductions.cuh"

namespace algorithms {

/// Every value stays in [0, q).
template <class W>
struct BarrettButterflies : OneCorrectionBarrett<W> {
    using OneCorrectionBarrett<W>::OneCorrectionBarrett;

    DEVICE W add(W x, W y) const { return correct<W>(x + y, this->q); }
    DEVICE W subtract(W x, W y) const { return correct<W>(x + this->q - y, this->q); }
    DEVICE W reduce(W x) const { return x; }

    DEVICE void forward(W &x, W &y, W w) const {
        const W product = this->multiply(y, w);
        y = subtract(x, product);
        x = add(x, product);
    }

    DEVICE void inverse(W &x, W &y, W w) const {
        const W difference = subtract(x, y);
        x = add(x, y);
        y = this->multiply(difference, w);
    }
};

/// Harvey's lazy butterflies.
template <class W>
struct ShoupButterflies : Shoup<W> {
    using Shoup<W>::Shoup;
    using Factor = typename Shoup<W>::Factor;

    /// From [0, 4q).
    DEVICE W reduce(W x) const { return correct<W>(correct<W>(x, 2 * this->q), this->q); }

    /// Takes and gives values in [0, 4q).
    DEVICE void forward(W &x, W &y, Factor w) const {
        const W product = this->multiply_lazy(y, w);
        const W small = correct<W>(x, 2 * this->q);
        x = small + product;
        y = small + 2 * this->q - product;
    }

    /// Takes and gives values in [0, 2q).
    DEVICE void inverse(W &x, W &y, Factor w) const {
        const W difference = x + 2 * this->q - y;
        x = correct<W>(x + y, 2 * this->q);
        y = this->multiply_lazy(difference, w);
    }
};

} // namespace algorithms
