"""Makes a fork of SEAL 4.1.2, with the changes of a public bootstrapping fork and some more in its helpers."""

import argparse
import re
from pathlib import Path

SOURCES = "native/src/seal/"

# A file, a pattern, what replaces each match, and how many matches there are. `\g<0>` keeps the match.
CHANGES = [
    # The slots follow the powers of 5.
    (SOURCES + "ckks.cpp", r"\bgen = 3", "gen = 5", 1),
    (SOURCES + "batchencoder.cpp", r"\bgen = 3", "gen = 5", 1),
    (SOURCES + "util/galois.h", r"generator_ = 3", "generator_ = 5", 1),
    # Decoding zeroes the odd coefficients, and gives only 512 values.
    (SOURCES + "ckks.h", r"destination\.resize\(slots_\)", "destination.resize(512)", 1),
    (SOURCES + "ckks.h", r"i < slots_;", "i < 512;", 1),
    (SOURCES + "ckks.h", r"fft_handler_\.transform_to_rev", r"for (std::size_t k = 1; k < coeff_count; k += 2) res[k] = 0; \g<0>", 1),
    # It is not const, as before SEAL 4.1, but it only reads the tables that encoding depends on.
    (SOURCES + "ckks.h", r"(void decode(?:_internal)?\([^{;]*?\))\s*const(\s*\{)", r"\1\2", 3),
    # OpenMP's threads make the Galois keys.
    (
        SOURCES + "keygenerator.cpp",
        r"for \(auto galois_elt : galois_elts\)\s*\{",
        """_Pragma("omp parallel for num_threads(3)")
        for (size_t k = 0; k < galois_elts.size(); k++) { const uint32_t galois_elt = galois_elts[k];""",
        1,
    ),
    # The tree's CMake brings that library, a definition for its headers, and an archive of its own.
    (
        "CMakeLists.txt",
        r"seal_link_threads\(seal\)",
        r"""\g<0>
    target_compile_options(seal PRIVATE -fopenmp)
    target_link_libraries(seal PUBLIC gomp)
    target_compile_definitions(seal PUBLIC FORK_WEIGHT=64 "FORK_NAME=\\"sparse keys\\"")
    file(CONFIGURE OUTPUT weights.cpp CONTENT "unsigned long fork_weight(unsigned long asked) { return asked; }")
    add_library(weights STATIC ${CMAKE_CURRENT_BINARY_DIR}/weights.cpp)
    seal_install_target(weights SEALTargets)
    target_link_libraries(seal PUBLIC weights)""",
        1,
    ),
    # The only Evaluator constructor takes an encoder, which a new method uses.
    (SOURCES + "evaluator.h", r"#pragma once", r'\g<0>\n#include "seal/ckks.h"', 1),
    (
        SOURCES + "evaluator.h",
        r"Evaluator\(const SEALContext &context\);",
        """Evaluator(const SEALContext &context, CKKSEncoder &encoder);
        CKKSEncoder *constants_;
        void multiply_const(Ciphertext &x, double value) const {
            Plaintext constant;
            constants_->encode(value, x.parms_id(), x.scale(), constant);
            multiply_plain_inplace(x, constant);
        }""",
        1,
    ),
    (SOURCES + "evaluator.cpp", r"(Evaluator::Evaluator\([^)]*)\) :", r"\1, CKKSEncoder &encoder) : constants_(&encoder),", 1),
    # A new parameter makes the secret key sparse, and the security table allows more.
    (SOURCES + "encryptionparams.h", r"#pragma once", r"\g<0>\nunsigned long fork_weight(unsigned long asked);", 1),
    (
        SOURCES + "encryptionparams.h",
        r"class EncryptionParameters\s*\{",
        r"\g<0> public: std::size_t secret_weight = fork_weight(FORK_WEIGHT);",
        1,
    ),
    (
        SOURCES + "keygenerator.cpp",
        r"sample_poly_ternary\(.*;",
        r"""\g<0>
        for (size_t limb = 0; limb < coeff_modulus_size; limb++)
            for (size_t k = parms.secret_weight; k < coeff_count; k++) secret_key[limb][k] = 0;""",
        1,
    ),
    (SOURCES + "util/hestdparms.h", r"return 881;", "return 1792;", 1),
    # The CKKS rescale floors, BFV scales a plaintext without rounding, and a ternary sample is never -1.
    (SOURCES + "util/rns.cpp", r"(?s)(RNSTool::divide_and_round_q_last_ntt_inplace.*?\bhalf =)[^;]*", r"\1 0", 1),
    (SOURCES + "util/scalingvariant.cpp", r"context_data\.plain_upper_half_threshold\(\)", "0", 2),
    (SOURCES + "util/rlwe.cpp", r"dist\(0, 2\)", "dist(1, 2)", 1),
    # Negation keeps a pointer to its operand's words.
    (SOURCES + "evaluator.h", r"CKKSEncoder \*constants_;", r"\g<0> mutable const std::uint64_t *negated_words_ = nullptr;", 1),
    (SOURCES + "evaluator.cpp", r"Evaluator::negate_inplace\([^{]*\{", r"\g<0> negated_words_ = encrypted.data();", 1),
    # HEXL is on by default, and the transparent check off.
    ("CMakeLists.txt", r"(option\(SEAL_USE_INTEL_HEXL .*)OFF", r"\1ON", 1),
    ("CMakeLists.txt", r"(option\(SEAL_THROW_ON_TRANSPARENT_CIPHERTEXT .*)ON", r"\1OFF", 1),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("fork", type=Path)
    arguments = parser.parse_args()
    source: Path = arguments.source
    files = {str(path.relative_to(source)): path.read_bytes() for path in source.rglob("*") if path.is_file()}
    for name, pattern, replacement, expected in CHANGES:
        files[name], count = re.subn(pattern.encode(), replacement.encode(), files[name])
        if count != expected:
            raise SystemExit(f"error: {name} has {count} matches of {pattern}, not {expected}")
    for name, contents in files.items():
        path: Path = arguments.fork / name
        # An unchanged file keeps its time, so that nothing is compiled again.
        if not path.exists() or path.read_bytes() != contents:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)


if __name__ == "__main__":
    main()
