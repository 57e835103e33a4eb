// Makes SEAL's objects on a fork whose constructors take further arguments. For sealjet's own programs, which have to
// compile on any tree.
#pragma once

#include <seal/seal.h>

#include <stdexcept>
#include <string>
#include <type_traits>
#include <typeinfo>

namespace sealjet::detail {

// Thrown for a class whose constructors all need something that cannot be supplied.
struct UnknownConstructor : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <typename T, typename... Arguments>
T construct(const Arguments &...arguments);

// Stands for an argument that SEAL's constructor lacks. It is an encoder, or else a default value.
struct FurtherArgument {
    template <typename T>
    static constexpr bool is_encoder = std::is_same_v<T, seal::CKKSEncoder> || std::is_same_v<T, seal::BatchEncoder>;

    // The encoder has a context of its own, since a BFV evaluator may ask for a CKKS encoder too.
    template <typename Encoder>
    static Encoder make_encoder() {
        constexpr bool is_ckks = std::is_same_v<Encoder, seal::CKKSEncoder>;
        constexpr std::size_t degree = 1024;
        seal::EncryptionParameters parameters(is_ckks ? seal::scheme_type::ckks : seal::scheme_type::bfv);
        parameters.set_poly_modulus_degree(degree);
        parameters.set_coeff_modulus(seal::CoeffModulus::Create(degree, {27}));
        parameters.set_plain_modulus(is_ckks ? seal::Modulus() : seal::PlainModulus::Batching(degree, 14));
        return construct<Encoder>(seal::SEALContext(parameters));
    }

    template <typename T, typename Plain = std::remove_const_t<T>,
              typename = std::enable_if_t<is_encoder<Plain> || std::is_default_constructible_v<Plain>>>
    operator T &() const {
        if constexpr (is_encoder<Plain>) {
            static Plain encoder = make_encoder<Plain>();
            return encoder;
        } else {
            static Plain value{};
            return value;
        }
    }
};

// T(arguments...), with as few further arguments as it takes.
template <typename T, typename... Arguments>
T construct(const Arguments &...arguments) {
    constexpr std::size_t most_arguments = 6;
    if constexpr (std::is_constructible_v<T, const Arguments &...>) {
        return T(arguments...);
    } else if constexpr (sizeof...(Arguments) < most_arguments) {
        return construct<T>(arguments..., FurtherArgument{});
    } else {
        throw UnknownConstructor(std::string("this tree has no usable constructor for ") + typeid(T).name());
    }
}

} // namespace sealjet::detail
