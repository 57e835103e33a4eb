// What SEAL has found out about metadata and levels on this thread, so that a small call need not ask again.
#pragma once

#include <seal/ciphertext.h>
#include <seal/context.h>
#include <seal/plaintext.h>

namespace sealjet::detail {

// As SEALContext::get_context_data, but with no count that all threads would write to. The context owns the level.
const seal::SEALContext::ContextData *find_level(const seal::SEALContext &context, const seal::parms_id_type &id);

// As SEAL's is_metadata_valid_for.
bool is_valid(const seal::Ciphertext &object, const seal::SEALContext &context, bool allows_key_level = false);
bool is_valid(const seal::Plaintext &object, const seal::SEALContext &context, bool allows_key_level = false);

} // namespace sealjet::detail
