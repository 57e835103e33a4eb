#include "cancellations.h"

#include "operands.h"
#include "support/calls.h"

#include <future>

namespace tests::short_programs {

namespace {

/// Most of these round. `value` has two polynomials, and keeps that size, its form and its scale.
void change(Operands &o, std::uint64_t which, Ciphertext &value, const Ciphertext &other) {
    const bool is_alike = other.parms_id() == value.parms_id();
    if (which % 8 <= 1) {
        o.rig().rotate(value, which % 8 == 0 ? 1 : 3, o.galois_keys(), value);
    } else if (which % 8 == 2 && has_next_level(o.rig(), value.parms_id())) {
        divide(o.rig(), value);
    } else if (which % 8 == 3) {
        o.ev().multiply_inplace(value, is_alike ? other : value);
        o.ev().relinearize_inplace(value, o.relin_keys());
    } else if (which % 8 == 4) {
        o.ev().multiply_plain_inplace(value, o.plain_like(value));
    } else if (which % 8 == 5) {
        o.ev().add_plain_inplace(value, o.plain_like(value));
    } else if (which % 8 == 6 && is_alike) {
        o.ev().add_inplace(value, other);
    }
    value.scale() = other.scale();
}

/// The value keeps its words.
void take_detour(Operands &o, std::uint64_t which, Ciphertext &value) {
    if (which % 8 <= 1) {
        load(value, o.rig(), saved(value));
    } else if (which % 8 == 2) {
        saved(value);
    } else if (which % 8 == 3) {
        o.observe(fixtures::snapshot("a word", std::vector{*std::as_const(value).data()}));
    } else if (which % 8 == 4) {
        value = std::async(std::launch::async, [&] { return Ciphertext(value); }).get();
    } else if (which % 8 == 5) {
        transform(o.rig(), value);
        transform(o.rig(), value);
    }
}

Ciphertext changed(Operands &o, std::uint64_t which, const Ciphertext &value) {
    Ciphertext result = value;
    change(o, which, result, value);
    return result;
}

/// Out-of-place calls as expressions.
struct Algebra {
    Operands &o;

    Ciphertext sum(Ciphertext a, const Ciphertext &b) const {
        a.scale() = b.scale();
        return o.ev().add_inplace(a, b), a;
    }
    Ciphertext product(Ciphertext a, const Ciphertext &b) const { return o.ev().multiply_inplace(a, b), a; }
    Ciphertext product(Ciphertext a, const Plaintext &b) const { return o.ev().multiply_plain_inplace(a, b), a; }
    Ciphertext relinearized(Ciphertext a) const { return o.ev().relinearize_inplace(a, o.relin_keys()), a; }

    void subtract(Ciphertext a, const Ciphertext &b) const {
        a.scale() = b.scale();
        o.ev().sub(a, b, o.out());
    }
};

} // namespace

void subtract_twins(Operands &o) {
    const Ciphertext source = o.a(2);
    const std::array<std::uint64_t, 3> which{o.random().word(), o.random().word(), o.random().word()};
    std::array twins{source, source};
    for (Ciphertext &twin : twins) {
        change(o, which[0], twin, source);
    }
    take_detour(o, which[1], twins.at(o.variant() % 2));
    for (Ciphertext &twin : twins) {
        change(o, which[2], twin, source);
    }
    Algebra{o}.subtract(twins[0], twins[1]);
}

void subtract_sides(Operands &o) {
    const Algebra on{o};
    const Ciphertext a = changed(o, o.random().word(), o.a(2));
    Ciphertext b = o.b_like(a, 2);
    take_detour(o, o.random().word(), b);
    const Plaintext &plain = o.plain_like(a);
    if (o.variant() % 6 == 0) {
        on.subtract(on.product(on.sum(a, b), plain), on.sum(on.product(b, plain), on.product(a, plain)));
    } else if (o.variant() % 6 == 1) {
        on.subtract(on.relinearized(on.product(a, b)), on.relinearized(on.product(b, a)));
    } else if (o.variant() % 6 == 2) {
        on.subtract(on.relinearized(on.sum(on.product(a, b), a)), on.sum(on.relinearized(on.product(a, b)), a));
    } else if (o.variant() % 6 == 3) {
        Ciphertext shifted = a;
        o.ev().add_plain_inplace(shifted, plain);
        on.subtract(on.product(shifted, b), on.sum(on.product(a, b), on.product(b, plain)));
    } else if (o.variant() % 6 == 4) {
        on.subtract(on.product(on.sum(a, b), a), on.sum(on.product(a, a), on.product(b, a)));
    } else {
        // The difference is sound, and only its relinearization is transparent.
        Ciphertext product = on.product(a, b);
        o.ev().sub_inplace(product, on.relinearized(product));
        o.out() = on.relinearized(product);
    }
}

void subtract_encodings(Operands &o) {
    if (!o.rig().is(scheme_type::ckks)) {
        return subtract_twins(o);
    }
    const Algebra on{o};
    const Ciphertext a = changed(o, o.random().word(), o.a(2));
    const auto encoded = [&](const auto &values, double scale) {
        Plaintext plain;
        o.encoder().encode(values, a.parms_id(), scale, plain);
        return plain;
    };
    const double scale = 1 << 16;
    std::vector<double> mask(o.encoder().slot_count());
    std::generate(mask.begin(), mask.end(), [&] { return static_cast<double>(o.random().below(2)); });
    std::vector<double> rest = mask;
    for (double &slot : rest) {
        slot = (o.variant() % 2 == 0 ? 1 : 0) - slot;
    }
    Plaintext first = encoded(mask, scale);
    if (o.variant() >= 8) {
        load(first, o.rig(), saved(first));
    }
    if (o.variant() == 3) {
        o.ev().multiply_plain(a, encoded(mask, 1e-3), o.out());
    } else if (o.variant() == 5) {
        const auto last = static_cast<std::int64_t>(o.rig().primes(a.parms_id()).back().value());
        Plaintext prime;
        o.encoder().encode(last, a.parms_id(), prime);
        Ciphertext divided = on.product(a, prime);
        divide(o.rig(), divided);
        o.ev().mod_switch_to_next(a, o.term());
        on.subtract(divided, o.term());
    } else {
        const Ciphertext both = on.sum(on.product(a, first), on.product(a, encoded(rest, scale)));
        on.subtract(both, on.product(a, o.variant() % 4 == 0 ? encoded(1.0, scale)
                                                             : encoded(std::vector<double>(mask.size(), 1), scale)));
    }
}

} // namespace tests::short_programs
