#include "reference.h"

namespace algorithms {

namespace {

/// A sum of products that is reduced only once.
class ProductSum {
public:
    void add(std::uint64_t x, std::uint64_t y) {
        const __uint128_t product = static_cast<__uint128_t>(x) * y;
        low_ += static_cast<std::uint64_t>(product);
        high_ += product >> 64;
    }

    std::uint64_t modulo(std::uint64_t modulus) const {
        return static_cast<std::uint64_t>((((high_ % modulus) << 64) + low_) % modulus);
    }

private:
    __uint128_t low_ = 0;
    __uint128_t high_ = 0;
};

Words pointwise(Words a, const Words &b, std::uint64_t prime) {
    for (std::size_t i = 0; i < a.size(); ++i) {
        a[i] = multiply_mod(a[i], b[i], prime);
    }
    return a;
}

Words naive_transform(const Words &a, std::uint64_t root, std::uint64_t prime) {
    const std::size_t degree = a.size();
    const Words roots = powers(root, degree, prime);
    Words values(degree);
    for (std::size_t k = 0; k < degree; ++k) {
        ProductSum sum;
        for (std::size_t i = 0; i < degree; ++i) {
            sum.add(a[i], roots[i * k & (degree - 1)]);
        }
        values[k] = sum.modulo(prime);
    }
    return values;
}

Words recursive_transform(const Words &a, std::uint64_t root, std::uint64_t prime) {
    const std::size_t half = a.size() / 2;
    if (half == 0) {
        return a;
    }
    Words even(half);
    Words odd(half);
    for (std::size_t i = 0; i < half; ++i) {
        even[i] = a[2 * i];
        odd[i] = a[2 * i + 1];
    }
    const std::uint64_t square = multiply_mod(root, root, prime);
    even = recursive_transform(even, square, prime);
    odd = recursive_transform(odd, square, prime);
    Words values = powers(root, a.size(), prime);
    for (std::size_t k = 0; k < a.size(); ++k) {
        values[k] = (even[k % half] + multiply_mod(values[k], odd[k % half], prime)) % prime;
    }
    return values;
}

Words schoolbook_product(const Words &a, const Words &b, std::uint64_t prime) {
    const std::size_t degree = a.size();
    Words product(degree);
    for (std::size_t k = 0; k < degree; ++k) {
        ProductSum sum;
        for (std::size_t i = 0; i < degree; ++i) {
            sum.add(a[i], i <= k ? b[k - i] : prime - b[degree + k - i]);
        }
        product[k] = sum.modulo(prime);
    }
    return product;
}

} // namespace

Words cyclic_transform(const Words &a, std::uint64_t root, std::uint64_t prime, std::size_t naive_limit) {
    return a.size() <= naive_limit ? naive_transform(a, root, prime) : recursive_transform(a, root, prime);
}

Words negacyclic_transform(const Words &a, std::uint64_t root, std::uint64_t prime) {
    const Words twisted = pointwise(a, powers(root, a.size(), prime), prime);
    return bit_reversed(cyclic_transform(twisted, multiply_mod(root, root, prime), prime));
}

Words negacyclic_product(const Words &a, const Words &b, std::uint64_t root, std::uint64_t prime,
                         std::size_t naive_limit) {
    const std::size_t degree = a.size();
    if (degree <= naive_limit) {
        return schoolbook_product(a, b, prime);
    }
    const std::uint64_t inverse = invert_mod(root, prime);
    const Words values = pointwise(negacyclic_transform(a, root, prime), negacyclic_transform(b, root, prime), prime);
    const Words twisted = recursive_transform(bit_reversed(values), multiply_mod(inverse, inverse, prime), prime);
    const Words scaled = pointwise(twisted, Words(degree, invert_mod(degree, prime)), prime);
    return pointwise(scaled, powers(inverse, degree, prime), prime);
}

} // namespace algorithms
