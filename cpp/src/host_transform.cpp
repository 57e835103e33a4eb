// SEAL's own NTT functions, which key generation, decryption and batching call.
#include "adapter.h"

#include <seal/util/ntt.h>
#include <sealjet/detail/call.h>

namespace sealjet::detail {
namespace {

struct RustTransform : Slot::Value {
    explicit RustTransform(const seal::util::NTTTables &tables)
        : transform(bridge::new_host_transform(tables.modulus().value(), tables.get_root(),
                                               static_cast<std::uint32_t>(tables.coeff_count_power()))) {}

    rust::Box<bridge::HostTransform> transform;
};

} // namespace

bool transform_on_host(std::uint64_t *words, const seal::util::NTTTables &tables, bool is_inverse, bool is_lazy) {
    if (is_lazy && current_caller != Caller::seal) {
        return false;
    }
    const bridge::HostTransform &transform = *Slot::of<RustTransform>(tables, tables).transform;
    return across_bridge([&] { return transform.run({words, tables.coeff_count()}, is_inverse); });
}

} // namespace sealjet::detail
