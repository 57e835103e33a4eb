// SEAL's samplers of small values, over any generator.
#pragma once

#include "adapter.h"

#include <seal/encryptionparams.h>
#include <sealjet/detail/client.h>

namespace sealjet::detail {

// Whether sealjet's own sampler gives SEAL's values. The ternary one depends on the C++ library's distribution, and
// the noise may be Gaussian in this build.
bool has_own_sampler(bool is_ternary);

// Writes the N values that SEAL's ternary or noise sampler would, and takes the same bytes from the generator.
void sample_small(bool is_ternary, const Generator &generator, const seal::EncryptionParameters &parms,
                  std::int8_t *values);

} // namespace sealjet::detail
