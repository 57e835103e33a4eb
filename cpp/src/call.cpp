// The start and the end of an operation's hook.
#include "level.h"
#include "tape.h"

namespace sealjet::detail {

Call::Route Call::choose_route() {
    const bridge::Mode mode = is_outermost() ? bridge::mode() : bridge::Mode{true, false, false};
    if (mode.is_off) {
        return Route::seal;
    }
    const auto is_changed = [&] {
        return (changed_schemes_ >> static_cast<unsigned>(context_.key_context_data()->parms().scheme()) & 1U) != 0;
    };
    if (changed_schemes_ != 0 && is_changed()) {
        decline(*this, bridge::Decline::ChangedCode);
        is_declined_ = true;
        return Route::seal;
    }
    return mode.verifies ? Route::both : Route::backend;
}

void Call::end() noexcept {
    delete tape_;
    bridge::end_declined_call();
}

} // namespace sealjet::detail
