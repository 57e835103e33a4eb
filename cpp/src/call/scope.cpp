// The thread's state, which scopes set.
#include "callbacks.h"

#include <sealjet/detail/scope.h>
#include <sealjet/detail/tape.h>

#include <utility>

namespace sealjet::detail {

__thread Caller current_caller = Caller::program;
__thread Tape *current_tape = nullptr;

// Inlined, these would let the compiler keep the address of a thread's variable while a coroutine changes threads.

__attribute__((noinline)) Caller exchange_caller(Caller caller) noexcept {
    return std::exchange(current_caller, caller);
}

__attribute__((noinline)) ThreadState exchange_state(ThreadState state) noexcept {
    return {std::exchange(current_caller, state.caller), std::exchange(current_tape, state.tape)};
}

} // namespace sealjet::detail

void sealjet::bridge::leave_scopes() noexcept {
    detail::exchange_state({});
}
