// Whether the program's compiled copy of SEAL's CKKS encoder rounds as a default x86-64 build does.
#pragma once

#include "call/level.h"

namespace sealjet::detail {

// Each runs `compiled` and the library's portable copy on the same test values, once for each context. Under
// SEALJET_ENCODING=portable the program's copy does not matter, and the answer is true.
template <typename T>
bool rounds_as_usual(const seal::SEALContext &context, const seal::CKKSEncoder &encoder, Encode<T> *compiled);
template <typename T>
bool rounds_as_usual(const seal::SEALContext &context, const seal::CKKSEncoder &encoder, Decode<T> *compiled);

} // namespace sealjet::detail
