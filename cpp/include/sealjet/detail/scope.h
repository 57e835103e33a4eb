// Who is asking for an array's words. Not for use by programs.
#pragma once

namespace sealjet {
namespace detail {

enum class Caller : unsigned char {
    // Its pointers may live on, so the array has to stay coherent from now on.
    program,
    // SEAL's own code, whose pointers end with the call.
    seal,
    // As seal, in a call that sealjet declined. Even its lazy intermediate values have to be SEAL's.
    declined,
    // As declined, in a run whose result sealjet's is compared with. None of its work may be sealjet's.
    reference,
    // Code that only compares addresses, between calls that sealjet may take.
    addresses_only,
    // An assignment whose words are in place already. Its accesses fetch nothing.
    copied,
    // As declined, in a function that depends on code which the tree has changed.
    changed,
    // As declined, in a tree's changed code that has somewhere to store a pointer. So its pointers may live on too.
    keeping,
};

constexpr bool may_keep_pointers(Caller caller) noexcept {
    return caller == Caller::program || caller == Caller::keeping;
}

// Unlike thread_local, this is read without a call to check for an initializer.
extern __thread Caller current_caller;

// Returns the previous one.
Caller exchange_caller(Caller caller) noexcept;

class Scope {
public:
    explicit Scope(Caller caller) noexcept : outer_(exchange_(caller)) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { exchange_(outer_); }

    // SEAL's own code may hold pointers across a nested call, so sealjet takes only the outermost.
    bool is_outermost() const noexcept { return outer_ == Caller::program || outer_ == Caller::addresses_only; }

protected:
    // `caller`, unless the thread is in SEAL's code already, under stricter terms.
    static Caller at_least(Caller caller) noexcept {
        const auto is_changed = [](Caller own) { return own == Caller::changed || own == Caller::keeping; };
        const bool is_declined = current_caller == Caller::declined || is_changed(current_caller);
        if (current_caller == Caller::reference) {
            return Caller::reference;
        }
        return is_declined && !is_changed(caller) ? Caller::declined : caller;
    }

private:
    // Both ends of a scope go through this pointer. They then reach the same copy of the library, whichever module's
    // inline functions the loader picks, and a coroutine that has moved in between reaches its new thread's variable.
    Caller (*exchange_)(Caller) noexcept = exchange_caller;
    Caller outer_;
};

class SealScope : public Scope {
public:
    SealScope() noexcept : Scope(at_least(Caller::seal)) {}
};

// Spans a function that depends on code which the tree has changed, so that nothing is known of what it computes.
class ChangedScope : public Scope {
public:
    explicit ChangedScope(Caller caller = Caller::changed) noexcept : Scope(at_least(caller)) {}
};

class Tape;

// All that the open scopes have told the thread.
struct ThreadState {
    Caller caller = Caller::program;
    Tape *tape = nullptr;
};

ThreadState exchange_state(ThreadState state) noexcept;

// Spans a call that may reach the program's own code. That code may use SEAL, or switch to a coroutine that does, so
// the open scopes and the tape are kept on this stack meanwhile, and the thread is as if there were none.
class ProgramScope {
public:
    explicit ProgramScope(bool is_needed = true) noexcept {
        if (is_needed) {
            ThreadState (*const exchange)(ThreadState) noexcept = exchange_state;
            outer_ = exchange({});
            exchange_ = outer_.caller != Caller::program || outer_.tape != nullptr ? exchange : nullptr;
        }
    }

    ProgramScope(const ProgramScope &) = delete;
    ProgramScope &operator=(const ProgramScope &) = delete;

    ~ProgramScope() {
        if (exchange_ != nullptr) {
            exchange_(outer_);
        }
    }

private:
    ThreadState (*exchange_)(ThreadState) noexcept = nullptr;
    ThreadState outer_;
};

// Lets go of a shared_ptr to an object whose destructor may be the program's.
template <typename Shared>
__attribute__((noinline)) void release_as_program(Shared &shared) noexcept {
    const ProgramScope scope;
    shared.reset();
}

} // namespace detail
} // namespace sealjet
