"""Classifies an encrypted 28×28 image with a small convolutional network, in plain TenSEAL.

The network has four 7×7 kernels at stride 3, a square, a dense layer from 256 to 64, a square, and one from 64 to 10.
Its weights and the image are random, so the check is against the same network in the clear.
"""

from __future__ import annotations

import sys
import time
from typing import Any

import numpy as np
import tenseal as ts

SIDE, KERNEL, STRIDE, CHANNELS, HIDDEN, CLASSES = 28, 7, 3, 4, 64, 10
WINDOWS = ((SIDE - KERNEL) // STRIDE + 1) ** 2
# Rotations add noise of a few hundredths. The primes are up to 1% below the scale, which TenSEAL takes them to equal.
TOLERANCE = {"atol": 0.12, "rtol": 0.05}


class Network:
    def __init__(self, seed: int = 1) -> None:
        random = np.random.default_rng(seed)

        def layer(deviation: float, *shape: int) -> tuple[Any, Any]:
            return random.normal(0, deviation, shape), random.normal(0, 0.1, shape[0])

        # These keep the hidden values well above the noise, and the scores below the 16 that the last prime holds.
        self.kernels, self.kernel_biases = layer(0.4, CHANNELS, KERNEL, KERNEL)
        self.dense = [layer(0.06, HIDDEN, CHANNELS * WINDOWS), layer(0.015, CLASSES, HIDDEN)]
        # Converted once, since TenSEAL would convert an array on each call.
        self.plain_dense = [(ts.plain_tensor(weights.T), biases.tolist()) for weights, biases in self.dense]

    def in_the_clear(self, image: Any) -> Any:
        windows = np.lib.stride_tricks.sliding_window_view(image, (KERNEL, KERNEL))[::STRIDE, ::STRIDE]
        values = (np.einsum("yxij,cij->cyx", windows, self.kernels) + self.kernel_biases[:, None, None]).ravel()
        for weights, biases in self.dense:
            values = weights @ values**2 + biases
        return values

    def encrypted(self, image: Any) -> Any:
        filters = zip(self.kernels.tolist(), self.kernel_biases.tolist())
        values = ts.CKKSVector.pack_vectors([image.conv2d_im2col(kernel, WINDOWS) + bias for kernel, bias in filters])
        for weights, biases in self.plain_dense:
            values = values.square_().mm_(weights).add_(biases)
        return values


def make_keys(threads: int | None = None) -> Any:
    context = ts.context(ts.SCHEME_TYPE.CKKS, 8192, coeff_mod_bit_sizes=[31, *[26] * 6, 31], n_threads=threads)
    context.global_scale = 2.0**26
    context.generate_galois_keys()
    return context


def random_image(seed: int) -> Any:
    return np.random.default_rng(seed).random((SIDE, SIDE))


def encrypt(context: Any, image: Any) -> Any:
    return ts.im2col_encoding(context, image.tolist(), KERNEL, KERNEL, STRIDE)[0]


def check(scores: list[float], expected: Any) -> None:
    if not np.allclose(scores, expected, **TOLERANCE):
        sys.exit(f"The encrypted scores {scores} differ from {expected}.")


def main() -> None:
    network, image = Network(), random_image(2)
    start = time.perf_counter()
    context = make_keys()
    print(f"keys: {time.perf_counter() - start:.2f} s")

    start = time.perf_counter()
    scores = network.encrypted(encrypt(context, image)).decrypt()
    print(f"encryption, inference and decryption: {time.perf_counter() - start:.2f} s")
    expected = network.in_the_clear(image)
    print("scores:      ", np.round(scores, 2))
    print("in the clear:", np.round(expected, 2))
    check(scores, expected)


if __name__ == "__main__":
    main()
