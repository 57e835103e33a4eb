// The hook in the compression of a saved object. Not for use by programs.
#pragma once

#include <seal/dynarray.h>

namespace sealjet::detail {

// Replaces `bytes` with what SEAL's zlib or zstd would make of them, by SEAL's number for the `mode`. False means that
// nothing has changed, and SEAL's code goes on.
bool compress_small(seal::DynArray<seal::seal_byte> &bytes, unsigned mode, const seal::MemoryPoolHandle &pool);

} // namespace sealjet::detail
