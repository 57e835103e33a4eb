// The hooks in SEAL's random generators. Not for use by programs.
#pragma once

#include <sealjet/detail/scope.h>

#include <cstddef>
#include <memory>

namespace seal {
class UniformRandomGenerator;
class UniformRandomGeneratorFactory;
} // namespace seal

namespace sealjet::detail {

// SEALJET_VERIFY runs a call twice. The tape records the generators and the bytes that the first run gets, and gives
// the same to the second, so the program's own factory and generators see one call.
class Tape;

// Null, except during such a call.
extern __thread Tape *current_tape;

inline __attribute__((always_inline)) bool is_in_scope() noexcept {
    return current_caller != Caller::program || current_tape != nullptr;
}

// Takes the generator from the tape, if there is one. The factory, and later the generator's destructor, run as the
// program's code.
std::shared_ptr<seal::UniformRandomGenerator> create_in_scope(seal::UniformRandomGeneratorFactory &factory);
void generate_on_tape(seal::UniformRandomGenerator &generator, std::size_t count, void *bytes);

} // namespace sealjet::detail
