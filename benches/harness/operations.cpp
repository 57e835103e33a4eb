#include "operations.h"

namespace bench {

using fixtures::Rig;

namespace {

constexpr double encoding_scale = 0x1p30;

void multiply_and_relinearize(const Rig &rig, const Inputs &in, Outputs &out) {
    rig.evaluator.multiply(in.a, in.b, out.cipher);
    rig.evaluator.relinearize_inplace(out.cipher, rig.relin_keys());
}

std::vector<Operation> shared_operations() {
    return {
        {"add", [](const Rig &rig, const Inputs &in, Outputs &out) { rig.evaluator.add(in.a, in.b, out.cipher); }},
        {"mul", [](const Rig &rig, const Inputs &in, Outputs &out) { rig.evaluator.multiply(in.a, in.b, out.cipher); }},
        {"mul_relin", multiply_and_relinearize},
        {"rotate",
         [](const Rig &rig, const Inputs &in, Outputs &out) { rig.rotate(in.a, 1, rig.rotation_key(), out.cipher); }},
        {"ntt",
         [](const Rig &rig, const Inputs &in, Outputs &out) { rig.evaluator.transform_to_ntt(in.a, out.cipher); },
         false},
        {"intt",
         [](const Rig &rig, const Inputs &in, Outputs &out) { rig.evaluator.transform_from_ntt(in.a, out.cipher); },
         true},
        {"multiply_plain", [](const Rig &rig, const Inputs &in,
                              Outputs &out) { rig.evaluator.multiply_plain(in.a, in.plain, out.cipher); }},
        {"encrypt",
         [](const Rig &rig, const Inputs &in, Outputs &out) { rig.encryptor().encrypt(in.plain, out.cipher); }},
    };
}

std::vector<Operation> ckks_operations() {
    std::vector<Operation> all = {
        {"mul_relin_rescale",
         [](const Rig &rig, const Inputs &in, Outputs &out) {
             multiply_and_relinearize(rig, in, out);
             rig.evaluator.rescale_to_next_inplace(out.cipher);
         }},
        {"rescale",
         [](const Rig &rig, const Inputs &in, Outputs &out) { rig.evaluator.rescale_to_next(in.a, out.cipher); }},
        {"encode", [](const Rig &rig, const Inputs &in,
                      Outputs &out) { rig.encoder().encode(in.values, encoding_scale, out.plain); }},
        {"decode", [](const Rig &rig, const Inputs &in, Outputs &out) { rig.encoder().decode(in.plain, out.values); }},
    };
    const auto shared = shared_operations();
    all.insert(all.begin(), shared.begin(), shared.end());
    return all;
}

std::vector<Operation> integer_operations() {
    std::vector<Operation> all = shared_operations();
    // The only transform of a single polynomial in SEAL's API. It also lifts the plaintext to the primes.
    all.push_back({"ntt_plain", [](const Rig &rig, const Inputs &in, Outputs &out) {
                       rig.evaluator.transform_to_ntt(in.plain, rig.top(), out.plain);
                   }});
    return all;
}

std::vector<Operation> bgv_operations() {
    std::vector<Operation> all = integer_operations();
    // What a product cost while SEAL kept BGV in coefficient form, up to its release 4.0.
    all.push_back({"mul_coeff",
                   [](const Rig &rig, const Inputs &in, Outputs &out) {
                       if (!rig.is_ntt_form()) {
                           rig.evaluator.multiply(in.a, in.b, out.cipher);
                           return;
                       }
                       rig.evaluator.transform_to_ntt(in.a, out.cipher);
                       rig.evaluator.transform_to_ntt(in.b, out.spare);
                       rig.evaluator.multiply_inplace(out.cipher, out.spare);
                       rig.evaluator.transform_from_ntt_inplace(out.cipher);
                   },
                   false});
    return all;
}

} // namespace

void expose(Inputs &inputs) {
    for (seal::Ciphertext *operand : {&inputs.a, &inputs.b}) {
        static_cast<void>(operand->data());
    }
    static_cast<void>(inputs.plain.data());
}

const std::vector<Operation> &operations(seal::scheme_type scheme) {
    static const auto bfv = integer_operations();
    static const auto bgv = bgv_operations();
    static const auto ckks = ckks_operations();
    return scheme == seal::scheme_type::ckks ? ckks : scheme == seal::scheme_type::bgv ? bgv : bfv;
}

Inputs separate_copy(const Inputs &inputs) {
    // An object that may be written through a pointer has no value, so a copy of it gets one of its own.
    Inputs exposed = inputs;
    expose(exposed);
    return fixtures::unexposed(exposed);
}

Inputs make_inputs(Rig &rig, const seal::parms_id_type &level) {
    Inputs inputs{rig.ciphertext(level), rig.ciphertext(level), rig.plaintext(level), {}};
    if (rig.is(seal::scheme_type::ckks)) {
        // Random words would decode to infinities under a long modulus.
        inputs.values = rig.slot_values();
        rig.encoder().encode(inputs.values, level, encoding_scale, inputs.plain);
    }
    return inputs;
}

} // namespace bench
