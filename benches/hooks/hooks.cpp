// What a program does with SEAL's objects on the host, apart from operations. Prints each case's least nanoseconds.
#include <seal/seal.h>
#include <seal/util/polyarithsmallmod.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <iostream>
#include <sstream>
#include <string>

namespace {

using seal::Plaintext;

constexpr std::size_t degree = 4096;
constexpr std::size_t small_degree = 1024;

// Keeps the compiler from dropping the work on `object`.
template <typename T>
void keep(const T &object) {
    asm volatile("" : : "r"(&object) : "memory");
}

// Reports the time for one of the `items` that a call of `work` handles.
template <typename Work>
__attribute__((noinline)) void time(const std::string &name, std::size_t items, const Work &work) {
    using Clock = std::chrono::steady_clock;
    const auto batch = [&](std::size_t calls) {
        const auto start = Clock::now();
        for (std::size_t call = 0; call < calls; call++) {
            work();
        }
        return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    };
    work();
    std::size_t calls = 1;
    while (std::min(batch(calls), batch(calls)) < 2e5) {
        calls *= 2;
    }
    double least = batch(calls);
    for (int repeat = 0; repeat < 50; repeat++) {
        least = std::min(least, batch(calls));
    }
    std::cout << name << ';' << least / static_cast<double>(calls * items) << '\n';
}

void loops() {
    Plaintext plain(degree);
    time("`plain.data()[i] = x`, a word", degree, [&] {
        for (std::size_t i = 0; i < degree; i++) {
            plain.data()[i] = i;
        }
        keep(plain);
    });
    time("a loop that calls `cend()` each time, a word", degree, [&] {
        std::uint64_t sum = 0;
        for (const auto *word = plain.dyn_array().cbegin(); word != plain.dyn_array().cend(); word++) {
            sum += *word;
        }
        keep(std::uint64_t{sum});
    });
    time("a loop through one pointer, a word", degree, [&] {
        std::uint64_t *words = plain.data();
        for (std::size_t i = 0; i < degree; i++) {
            words[i] = i;
        }
        keep(plain);
    });
}

void tiny_plaintexts() {
    Plaintext first("3x^1 + 1");
    Plaintext second("2x^1");
    time("create a tiny plaintext", 1, [] { keep(Plaintext(2)); });
    time("create one, and write a word", 1, [] {
        Plaintext plain(2);
        plain[0] = 1;
        keep(plain);
    });
    time("copy one", 1, [&] { keep(Plaintext(first)); });
    time("assign one", 1, [&] { keep(second = first); });
    time("swap two", 1, [&] {
        std::swap(first, second);
        keep(first);
    });
}

// Calls that are too small to gain from recording, in the orders that give it the most to do.
void small_calls() {
    seal::EncryptionParameters parms(seal::scheme_type::bfv);
    parms.set_poly_modulus_degree(small_degree);
    parms.set_coeff_modulus(seal::CoeffModulus::BFVDefault(small_degree));
    parms.set_plain_modulus(12289);
    const seal::SEALContext context(parms, false);
    const seal::KeyGenerator generator(context);
    std::stringstream stream;
    seal::Encryptor(context, generator.secret_key()).encrypt_zero_symmetric().save(stream);
    seal::Ciphertext sum;
    sum.load(context, stream);
    seal::Ciphertext addend;
    seal::Encryptor(context, generator.secret_key()).encrypt_zero_symmetric(addend);
    const seal::Evaluator evaluator(context);
    const Plaintext constant("7");
    time("BFV `add_plain` of a constant, N = 1024", 1, [&] { evaluator.add_plain_inplace(sum, constant); });
    time("`add` and that `add_plain` in turn, each", 2, [&] {
        evaluator.add_inplace(sum, addend);
        evaluator.add_plain_inplace(sum, constant);
    });
    std::vector<seal::seal_byte> bytes(static_cast<std::size_t>(sum.save_size(seal::compr_mode_type::none)));
    seal::Ciphertext result;
    time("`add` out of place, and `save`", 1, [&] {
        evaluator.add(sum, addend, result);
        result.save(bytes.data(), bytes.size(), seal::compr_mode_type::none);
    });
}

void polynomials(int bits) {
    namespace util = seal::util;
    const seal::Modulus q = seal::CoeffModulus::Create(degree, {bits})[0];
    std::vector<std::uint64_t> words(3 * degree);
    std::generate(words.begin(), words.end(),
                  [&, word = q.value()]() mutable { return (word *= 12345679) % q.value(); });
    const std::uint64_t *x = words.data();
    const std::uint64_t *y = x + degree;
    std::uint64_t *out = &words[2 * degree];
    const std::string unit = ", " + std::to_string(bits) + " bits, a word";
    time("shift" + unit, degree, [&] { util::negacyclic_shift_poly_coeffmod(x, degree, 2 * degree - 8, q, out); });
    time("sum" + unit, degree, [&] { util::add_poly_coeffmod(x, y, degree, q, out); });
    time("dyadic product" + unit, degree, [&] { util::dyadic_product_coeffmod(x, y, degree, q, out); });
    time("scalar product" + unit, degree, [&] { util::multiply_poly_scalar_coeffmod(x, degree, 12345, q, out); });
}

void files(std::size_t n) {
    seal::EncryptionParameters parms(seal::scheme_type::ckks);
    parms.set_poly_modulus_degree(n);
    parms.set_coeff_modulus(seal::CoeffModulus::BFVDefault(n));
    const seal::SEALContext context(parms, false);
    const seal::KeyGenerator generator(context);
    seal::Ciphertext ciphertext;
    seal::Encryptor(context, generator.secret_key()).encrypt_zero_symmetric(ciphertext);
    const std::size_t words = ciphertext.dyn_array().size();
    const std::string unit = ", N = " + std::to_string(n) + ", a word";

    std::vector<seal::seal_byte> bytes(static_cast<std::size_t>(ciphertext.save_size(seal::compr_mode_type::zstd)));
    std::vector<std::uint64_t> copy(words);
    time("`memcpy`" + unit, words, [&] { keep(std::memcpy(copy.data(), bytes.data(), words * sizeof copy[0])); });
    for (const auto mode : {seal::compr_mode_type::none, seal::compr_mode_type::zstd}) {
        const std::string suffix = (mode == seal::compr_mode_type::none ? "" : " with zstd") + unit;
        seal::Ciphertext loaded;
        time("`save`" + suffix, words, [&] { ciphertext.save(bytes.data(), bytes.size(), mode); });
        time("`unsafe_load`" + suffix, words, [&] { loaded.unsafe_load(context, bytes.data(), bytes.size()); });
        time("`load`" + suffix, words, [&] { loaded.load(context, bytes.data(), bytes.size()); });
    }
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape): an exception fails the benchmark.
    loops();
    tiny_plaintexts();
    small_calls();
    polynomials(40);
    polynomials(60);
    files(4096);
    files(32768);
}
