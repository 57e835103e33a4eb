// SEAL's own NTT functions, which key generation, decryption and batching call.
#include "adapter.h"
#include "release.h"

#include <seal/util/ntt.h>
#include <sealjet/detail/call.h>

#include <algorithm>

namespace sealjet::detail {
namespace {

struct RustTransform : Slot::Value {
    explicit RustTransform(const seal::util::NTTTables &tables)
        : transform(bridge::new_host_transform(tables.modulus().value(), tables.get_root(),
                                               static_cast<std::uint32_t>(tables.coeff_count_power()))) {}

    rust::Box<bridge::HostTransform> transform;
};

// Runs SEAL's own function on a copy of the words. A lazy result is taken only by code that reduces it before use, so
// the canonical function is the one to compare with.
bool run_verified(const bridge::HostTransform &transform, std::uint64_t *words, const seal::util::NTTTables &tables,
                  bool is_inverse) {
    const std::size_t degree = tables.coeff_count();
    // The words may be a secret key's.
    const auto pool = wiping_pool();
    const auto expected = seal::util::allocate_uint(degree, pool);
    std::copy_n(words, degree, expected.get());
    if (!across_bridge([&] { return transform.run({words, degree}, is_inverse); })) {
        return false;
    }
    const Scope scope(Caller::reference);
    if (is_inverse) {
        seal::util::inverse_ntt_negacyclic_harvey(expected.get(), tables);
    } else {
        seal::util::ntt_negacyclic_harvey(expected.get(), tables);
    }
    const std::uint64_t *first = std::mismatch(words, words + degree, expected.get()).first;
    if (first != words + degree) {
        report_difference(is_inverse ? "inverse_ntt_negacyclic_harvey" : "ntt_negacyclic_harvey",
                          "word " + std::to_string(first - words));
    }
    return true;
}

} // namespace

bool transform_on_host(std::uint64_t *words, const seal::util::NTTTables &tables, bool is_inverse, bool is_lazy) {
    if (current_caller == Caller::reference || (is_lazy && current_caller != Caller::seal) ||
        !has_sound_transforms(tables.coeff_count())) {
        return false;
    }
    const bridge::HostTransform &transform = *Slot::of<RustTransform>(tables, tables).transform;
    if (bridge::mode().verifies) {
        return run_verified(transform, words, tables, is_inverse);
    }
    return across_bridge([&] { return transform.run({words, tables.coeff_count()}, is_inverse); });
}

} // namespace sealjet::detail
