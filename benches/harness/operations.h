// The operations that are timed, each as an out-of-place use of SEAL's API.
#pragma once

#include "fixtures/rig.h"

#include <complex>
#include <optional>
#include <string>
#include <vector>

namespace bench {

struct Inputs {
    seal::Ciphertext a;
    seal::Ciphertext b;
    seal::Plaintext plain;
    std::vector<std::complex<double>> values;
};

/// An operation writes one of these.
struct Outputs {
    seal::Ciphertext cipher;
    seal::Plaintext plain;
    std::vector<std::complex<double>> values;
    /// No result: a second intermediate.
    seal::Ciphertext spare;
};

struct Operation {
    std::string name;
    void (*run)(const fixtures::Rig &, const Inputs &, Outputs &);
    /// Whether the operands are in NTT form, where that is not the scheme's choice.
    std::optional<bool> operand_ntt_form = std::nullopt;

    bool is_transform() const { return name == "ntt" || name == "intt"; }
};

const std::vector<Operation> &operations(seal::scheme_type scheme);

/// Takes the operands' raw pointers, which brings them to the host.
void expose(Inputs &inputs);

/// Equal operands on the host. Unlike plain copies, they share no value with `inputs`, and so no upload either.
Inputs separate_copy(const Inputs &inputs);

/// Operands of two polynomials at the top level, which serve every operation.
Inputs make_inputs(fixtures::Rig &rig, const seal::parms_id_type &level);

} // namespace bench
