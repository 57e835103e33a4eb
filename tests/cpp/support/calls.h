// Lists of calls that several suites run.
#pragma once

#include "support/differential.h"

/// A call that is named by its own source text, in which `s` is the State. Its steps are separated by commas.
#define CALL(...)                                                                                                      \
    tests::Call {                                                                                                      \
        #__VA_ARGS__, [&](tests::State &s) { __VA_ARGS__; }                                                            \
    }

namespace tests {

/// One call for each distinct computation that a backend does, for a State made at `level`.
Calls computations(const Rig &rig, const seal::parms_id_type &level);

/// Runs computations() on operands of one fill.
void check_computations(Rig &rig, const seal::parms_id_type &level, Fill fill, Start start);

template <typename T>
void append(std::vector<T> &list, const std::vector<T> &more) {
    list.insert(list.end(), more.begin(), more.end());
}

/// Moves a ciphertext to the other side of the NTT.
void transform(const Rig &rig, Ciphertext &operand);

/// Divides by the last prime, with the function that the scheme has for that.
void divide(const Rig &rig, Ciphertext &operand);

/// mod_reduce_to_next and mod_reduce_to. SEAL 4.0 lacks them and gets mod_switch, which does the same for CKKS alone.
void mod_reduce_to_next(const Rig &rig, const Ciphertext &operand, Ciphertext &destination);
void mod_reduce_to(const Rig &rig, const Ciphertext &operand, const seal::parms_id_type &level,
                   Ciphertext &destination);

/// multiply_plain_inplace by a plaintext in NTT form. SEAL 4.0 leaves the ciphertext's transforms to the caller.
void multiply_by_transformed(const Rig &rig, Ciphertext &operand, const Plaintext &plain);

/// The saved bytes of a ciphertext of two polynomials, with the expansion of a seed in place of its second.
std::string seeded(Ciphertext ciphertext, std::uint64_t seed);

bool has_next_level(const Rig &rig, const seal::parms_id_type &level);

/// The largest usual CKKS scale that leaves room for values up to 4 at a level.
double encoding_scale(const Rig &rig, const seal::parms_id_type &level);

} // namespace tests
