#include "kinds.h"

#include "cancellations.h"
#include "operands.h"
#include "support/calls.h"

namespace tests::short_programs {

namespace {

void accumulate(Operands &o, Ciphertext &sum) {
    o.term().scale() = sum.scale();
    if (o.variant() % 6 == 5) {
        o.ev().sub_inplace(sum, o.term());
    } else {
        o.ev().add_inplace(sum, o.term());
    }
}

void relinearized_product(Operands &o) {
    const Ciphertext &a = o.a(2);
    o.ev().multiply(a, o.b_like(a, 2), o.term());
    o.ev().relinearize_inplace(o.term(), o.relin_keys());
}

/// A rotation by 3 has no key of its own.
void rotate(Operands &o, const Ciphertext &source, Ciphertext &target) {
    constexpr std::array steps{1, 1, 1, -1, 4, 3};
    o.rig().rotate(source, steps.at(o.variant() % steps.size()), o.galois_keys(), target);
}

void encode_vector(Operands &o) {
    const seal::parms_id_type level = o.a().parms_id();
    if (o.rig().is(scheme_type::ckks)) {
        const std::vector<double> values(1 + o.variant() % 4, o.variant() == 0 ? 0 : o.random().real());
        o.encoder().encode(values, level, Rig::scale, o.plain());
    } else {
        o.plain() = o.fresh_plain(level);
    }
}

void encode_constant(Operands &o) {
    const seal::parms_id_type level = o.a().parms_id();
    if (o.rig().is(scheme_type::ckks)) {
        o.encoder().encode(std::int64_t{o.variant()} - 2, level, o.plain());
    } else {
        o.plain() = std::to_string(o.variant()) + (o.variant() % 2 == 0 ? "" : "x^5");
    }
}

void lower_plain(Operands &o) {
    Plaintext &plain = o.some_plain();
    if (plain.is_ntt_form()) {
        o.ev().mod_switch_to_next_inplace(plain);
    } else {
        o.ev().transform_to_ntt_inplace(plain, o.a().parms_id());
    }
}

template <typename Object>
void read(Operands &o, const Object &object) {
    if (o.variant() % 2 == 0) {
        o.observe(fixtures::snapshot("a copy", object));
    } else {
        o.observe({"the saved bytes", saved(object), {}});
    }
}

/// The pointer makes the object one that the program holds.
void write_word(Operands &o) {
    std::uint64_t &word = o.x()[o.variant()];
    o.observe(fixtures::snapshot("a word", std::vector{word}));
    word = o.variant();
}

} // namespace

/// In the body, `o` is the Operands.
#define KIND(name, calls, ...)                                                                                         \
    Kind {                                                                                                             \
        name, calls, [](Operands &o) { __VA_ARGS__; }                                                                  \
    }

const std::vector<Kind> &kinds() {
    static const std::vector<Kind> all = {
        KIND("x = a", 1, const auto &a = o.a(); o.out() = a),
        KIND("release x", 1, o.out().release()),
        KIND("x = -a", 1, const auto &a = o.a(); o.ev().negate(a, o.out())),
        KIND("x = a + b", 1, const auto &a = o.a(); const auto &b = o.b_like(a); o.ev().add(a, b, o.out())),
        KIND("x += b", 1, auto &x = o.x(); const auto &b = o.b_like(x); o.ev().add_inplace(x, b)),
        KIND("x -= b", 1, auto &x = o.x(); const auto &b = o.b_like(x); o.ev().sub_inplace(x, b)),
        KIND("x = a * b", 1, const auto &a = o.a(2); const auto &b = o.b_like(a); o.ev().multiply(a, b, o.out())),
        KIND("x = a * a", 1, const auto &a = o.a(2); o.ev().square(a, o.out())),
        KIND("relinearize x", 1, auto &x = o.x(3); o.ev().relinearize_inplace(x, o.relin_keys())),
        KIND("x = rotate(a)", 1, const auto &a = o.a(2); rotate(o, a, o.out())),
        KIND("rotate x", 1, auto &x = o.x(2); rotate(o, x, x)),
        KIND("mod_switch x", 1, auto &x = o.x(); o.ev().mod_switch_to_next_inplace(x)),
        KIND("x = mod_reduce(a)", 1, const auto &a = o.a(); mod_reduce_to_next(o.rig(), a, o.out())),
        KIND("divide x by its last prime", 1, divide(o.rig(), o.x())),
        KIND("transform x", 1, auto &x = o.x(); transform(o.rig(), x)),
        KIND("x += plain", 1, auto &x = o.x(); const auto &plain = o.plain_like(x); o.ev().add_plain_inplace(x, plain)),
        KIND("x *= plain", 1, auto &x = o.x(); const auto &plain = o.plain_like(x);
             o.ev().multiply_plain_inplace(x, plain)),
        KIND("x = a * plain", 1, const auto &a = o.a(); const auto &plain = o.plain_like(a);
             o.ev().multiply_plain(a, plain, o.out())),
        KIND("x = encrypt(plain)", 1, const auto &plain = o.some_plain(); o.rig().encryptor().encrypt(plain, o.out())),

        KIND("plain = encode(a vector)", 1, encode_vector(o)),
        KIND("plain = encode(a constant)", 1, encode_constant(o)),
        KIND("mod_switch or transform plain", 1, lower_plain(o)),
        KIND("the other plaintext = plain", 1, o.other_plain() = o.some_plain()),

        KIND("load x from a", 2, const auto bytes = saved(o.a()); load(o.out(), o.rig(), bytes)),
        KIND("load x from a's first polynomial and a seed", 2, const auto bytes = seeded(o.a(2), o.random().word());
             load(o.out(), o.rig(), bytes)),
        KIND("save and load plain", 2, const auto bytes = saved(o.some_plain()); load(o.plain(), o.rig(), bytes)),
        KIND("read a", 1, read(o, o.a())),
        KIND("read plain", 1, read(o, o.some_plain())),
        KIND("write a word of x", 1, write_word(o)),

        KIND("x += a * plain", 2, const auto &a = o.a(); const auto &plain = o.plain_like(a);
             o.ev().multiply_plain(a, plain, o.term()); accumulate(o, o.x_like(o.term()))),
        KIND("x += a * b", 2, const auto &a = o.a(2); const auto &b = o.b_like(a); o.ev().multiply(a, b, o.term());
             accumulate(o, o.x_like(o.term()))),
        KIND("x += rotate(a)", 2, rotate(o, o.a(2), o.term()); accumulate(o, o.x_like(o.term()))),
        KIND("x = relinearize(a * b)", 2, relinearized_product(o); o.out() = o.term()),
        KIND("x += relinearize(a * b)", 3, relinearized_product(o); accumulate(o, o.x_like(o.term()))),
        KIND("x = relinearize(a * b) + relinearize(a * b)", 5, relinearized_product(o); Ciphertext sum = o.term();
             relinearized_product(o); accumulate(o, sum); o.out() = sum),
        KIND("x += divide(relinearize(a * b))", 4, relinearized_product(o); divide(o.rig(), o.term());
             accumulate(o, o.x_like(o.term()))),

        KIND("x = the difference of twins of a", 4, subtract_twins(o)),
        KIND("x = the difference of the sides of an identity in a and b", 5, subtract_sides(o)),
        KIND("x = a times encodings that cancel", 5, subtract_encodings(o)),
    };
    return all;
}

} // namespace tests::short_programs
