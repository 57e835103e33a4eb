#include "problem.h"

#include "fixtures/random.h"
#include "reference.h"

#include <algorithm>

namespace algorithms {

namespace {

Words random_words(std::size_t count, std::uint64_t modulus, std::uint64_t seed) {
    fixtures::Random random(seed);
    Words words{modulus - 1, 0, 1};
    words.resize(count);
    std::generate(words.begin() + 3, words.end(), [&] { return random.below(modulus); });
    return words;
}

/// A product chain needs no root, and may be longer than a narrow prime's roots allow.
std::uint64_t root_order(Task task, const Size &size) {
    return task == Task::product_chain ? 2 : 2 * size.degree();
}

} // namespace

Problem::Problem(Task task, const Size &size)
    : task(task), size(size), modulus(largest_prime(size.modulus_bits, root_order(task, size))),
      root(root_of_unity(root_order(task, size), modulus)), a_(random_words(size.degree(), modulus, 1)),
      b_(random_words(size.degree(), modulus, 2)) {
    if (task == Task::negacyclic_inverse) {
        answer_ = a_;
        a_ = negacyclic_transform(answer_, root, modulus);
    }
}

Words Problem::answer(Layout layout) const {
    if (answer_.empty()) {
        answer_ = first_answer();
    }
    const unsigned factors_of_b = task == Task::product_chain ? chain_length : task == Task::negacyclic_product ? 1 : 0;
    return batch_of(answer_, 1 + factors_of_b, layout);
}

Words Problem::first_answer() const {
    switch (task) {
    case Task::cyclic_transform:
        return cyclic_transform(a_, multiply_mod(root, root, modulus), modulus);
    case Task::negacyclic_transform:
        return negacyclic_transform(a_, root, modulus);
    case Task::negacyclic_product:
        return negacyclic_product(a_, b_, root, modulus);
    default:
        Words products(a_.size());
        std::transform(a_.begin(), a_.end(), b_.begin(), products.begin(), [&](std::uint64_t x, std::uint64_t y) {
            return multiply_mod(x, power_mod(y, chain_length, modulus), modulus);
        });
        return products;
    }
}

Words Problem::batch_of(const Words &first, std::uint64_t exponent, Layout layout) const {
    Words all(size.words());
    for (std::size_t member = 0; member < size.batch; ++member) {
        const std::uint64_t factor = power_mod(member + 1, exponent, modulus);
        for (std::size_t i = 0; i < first.size(); ++i) {
            const std::size_t place =
                layout == Layout::interleaved ? i * size.batch + member : member * first.size() + i;
            all[place] = multiply_mod(first[i], factor, modulus);
        }
    }
    return all;
}

} // namespace algorithms
