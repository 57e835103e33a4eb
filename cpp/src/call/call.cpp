// The start and the end of an operation's hook.
#include "call/level.h"
#include "call/tape.h"

namespace sealjet::detail {

Call::Route Call::choose_route() {
    const auto is_changed = [&] {
        return changed_schemes_ != 0 &&
               (changed_schemes_ >> static_cast<unsigned>(context_.key_context_data()->parms().scheme()) & 1U) != 0;
    };
    if ((changed_schemes_ & KEEPS_POINTERS) != 0 && is_changed()) {
        current_caller = at_least(Caller::keeping);
    }
    // A seed is only ever expanded from inside SEAL's loading, which holds no pointer to the words meanwhile.
    const bool is_part_of_a_load = operation_ == Operation::expand_seed && caller_ == Caller::seal;
    // A switching key's arrays are new, so the fork's code that asks for one can have no pointer into them.
    const bool is_part_of_a_fork =
        operation_ == Operation::switching_key && caller_ == Caller::changed && !is_changed();
    const bool can_take = is_outermost() || is_part_of_a_load || is_part_of_a_fork;
    if (is_outermost()) {
        throw_if_owed();
    }
    const bridge::Mode mode = can_take ? bridge::mode() : bridge::Mode{true, false, false, false};
    if (mode.is_off) {
        return Route::seal;
    }
    if (is_changed()) {
        decline(*this, bridge::Decline::ChangedCode);
        is_declined_ = true;
        return Route::seal;
    }
    return mode.verifies ? Route::both : Route::backend;
}

bool may_assist() {
    const bridge::Mode mode = bridge::mode();
    return !mode.is_off && !mode.verifies && current_caller != Caller::reference;
}

void Call::leave_to_seal(Plaintext &result) const {
    if (operation_ == Operation::decrypt && context_.key_context_data()->parms().scheme() == seal::scheme_type::ckks) {
        ArrayAccess::mark_secret(result.dyn_array());
    }
}

void Call::end() noexcept {
    delete tape_;
    bridge::end_declined_call();
}

} // namespace sealjet::detail
