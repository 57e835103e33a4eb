// The primes and NTT tables of a new context.
#include "adapter.h"

#include <seal/util/ntt.h>
#include <seal/util/numth.h>
#include <sealjet/detail/call.h>

#include <tuple>

namespace sealjet::detail {
namespace {

using Operand = seal::util::MultiplyUIntModOperand;
static_assert(sizeof(Operand) == 2 * sizeof(std::uint64_t));

struct Share : Slot::Value {
    Share(const seal::Modulus &prime, std::uint64_t root, int log_degree)
        : tables(across_bridge([&] { return bridge::share_tables(prime.value(), root, log_degree); })) {}

    // SEAL never writes to its tables once they are built.
    seal::util::Pointer<Operand> alias(bool is_inverse) const {
        auto *words = const_cast<std::uint64_t *>(tables->powers(is_inverse).data());
        return seal::util::Pointer<Operand>::Aliasing(reinterpret_cast<Operand *>(words));
    }

    rust::Box<bridge::TablesShare> tables;
};

} // namespace

struct TablesAccess {
    static bool fill(seal::util::NTTTables &tables, int log_degree, const seal::Modulus &prime) {
        const std::size_t degree = std::size_t{1} << log_degree;
        std::uint64_t degree_inverse = 0;
        // The root is the tree's own choice.
        if (!seal::util::try_minimal_primitive_root(2 * degree, prime, tables.root_) ||
            !seal::util::try_invert_uint_mod(tables.root_, prime, tables.inv_root_) ||
            !seal::util::try_invert_uint_mod(degree, prime, degree_inverse)) {
            return false;
        }
        const Share &share = Slot::of<Share>(tables, prime, tables.root_, log_degree);
        tables.root_powers_ = share.alias(false);
        tables.inv_root_powers_ = share.alias(true);
        tables.inv_degree_modulo_.set(degree_inverse, prime);
        std::tie(tables.modulus_, tables.coeff_count_, tables.coeff_count_power_) = std::tie(prime, degree, log_degree);
        tables.mod_arith_lazy_ = {prime};
        tables.ntt_handler_ = {tables.mod_arith_lazy_};
        return true;
    }
};

bool share_tables(seal::util::NTTTables &tables, int log_degree, const seal::Modulus &prime) {
    constexpr int most_log_degree = 30;
    return log_degree >= 1 && log_degree <= most_log_degree && prime.is_prime() && may_assist() &&
           TablesAccess::fill(tables, log_degree, prime);
}

bool decide_primality(const seal::Modulus &modulus, std::size_t rounds, bool &is_prime) {
    // With its default number of random rounds, SEAL's answer is the true one. With few, it may pass a composite.
    constexpr std::size_t default_rounds = 40;
    // A program may make a modulus before it sets its environment, which must not be read that early.
    if (rounds < default_rounds || !bridge::has_read_environment() || !may_assist()) {
        return false;
    }
    is_prime = bridge::is_prime(modulus.value());
    return true;
}

bool find_minimal_root(std::uint64_t order, const seal::Modulus &prime, std::uint64_t &root) {
    const int log_degree = seal::util::get_power_of_two(order) - 1;
    const std::uint64_t found =
        log_degree >= 1 && log_degree < 62 && may_assist() ? bridge::minimal_root(prime.value(), log_degree) : 0;
    root = found != 0 ? found : root;
    return found != 0;
}

} // namespace sealjet::detail
