"""Times examples/tenseal_cnn.py, which has to be on PYTHONPATH. It runs on the registry's TenSEAL too.

An inference starts with an encrypted image and ends with the decrypted scores, so no queued work escapes the clock.
"""

from __future__ import annotations

import argparse
import os
import statistics
import time

import tenseal_cnn as cnn


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def measure(threads: int, repeats: int) -> list[float]:
    """The seconds of the keys, of the first inference, and the median of the later ones."""
    network = cnn.Network()
    start = time.perf_counter()
    context = cnn.make_keys(threads)
    keys = time.perf_counter() - start
    inferences = []
    for seed in range(1 + repeats):
        image = cnn.random_image(seed)
        encrypted = cnn.encrypt(context, image)
        start = time.perf_counter()
        scores = network.encrypted(encrypted).decrypt()
        inferences.append(time.perf_counter() - start)
        cnn.check(scores, network.in_the_clear(image))
    return [keys, inferences[0], statistics.median(inferences[1:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--threads", type=positive, nargs="+", default=sorted({1, cores}), help="TenSEAL's threads")
    parser.add_argument("--repeats", type=positive, default=9, help="inferences after the first")
    arguments = parser.parse_args()
    print("| threads | keys, ms | first inference, ms | later ones, ms |\n|---|---|---|---|")
    for threads in arguments.threads:
        cells = [f"{1e3 * seconds:,.1f}" for seconds in measure(threads, arguments.repeats)]
        print("|", " | ".join([str(threads), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
