// The hooks in the loading of plaintexts and keys. Not for use by programs.
#pragma once

#include <cstddef>
#include <istream>

namespace seal {
class SEALContext;
} // namespace seal

namespace sealjet::detail {

// The adapter's way to the pools of SEAL's keys.
struct LoadAccess;

// Makes `target` a copy of what an earlier load made of the same bytes, and returns their number. Zero means that
// nothing has changed, and SEAL's code goes on. `Object` is Plaintext, KSwitchKeys or PublicKey.
// SEAL's inline functions call these, and the adapter's build would hide a template's instances from a shared library.
template <typename Object>
__attribute__((visibility("default"))) std::streamoff reload(Object &target, const seal::SEALContext &context,
                                                             const void *bytes, std::size_t size);
template <typename Object>
__attribute__((visibility("default"))) std::streamoff reload(Object &target, const seal::SEALContext &context,
                                                             std::istream &stream);

} // namespace sealjet::detail
