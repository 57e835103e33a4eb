// Tells the library of secret keys and of CKKS decryptions.
#include "adapter.h"

#include <seal/plaintext.h>
#include <sealjet/detail/secrets.h>

namespace sealjet::detail {

namespace {

// Only CKKS decrypts to NTT form. A run for comparison, or a probe of the program's floats, has no secret of its own.
bool may_be_decryption(const seal::Plaintext &plain) {
    return plain.is_ntt_form() && !is_stale(plain.dyn_array()) && current_caller != Caller::reference &&
           !bridge::mode().is_off;
}

} // namespace

void mark_secret(const Words &array) noexcept {
    ArrayAccess::mark_secret(array);
}

// NOLINTBEGIN(bugprone-exception-escape): viewing an array that is not stale takes at most a small allocation.
void note_decryption(const seal::Plaintext &plain) noexcept {
    if (may_be_decryption(plain)) {
        bridge::note_decryption(view(plain));
    }
}

void note_decoding(const seal::Plaintext &plain, const void *values, std::size_t count, bool is_complex) noexcept {
    if (may_be_decryption(plain)) {
        bridge::note_decoding(view(plain), {static_cast<const double *>(values), is_complex ? 2 * count : count},
                              is_complex);
    }
}
// NOLINTEND(bugprone-exception-escape)

} // namespace sealjet::detail
