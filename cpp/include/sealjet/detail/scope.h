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
    // An assignment whose words are in place already. Arrays look empty to it.
    copied,
};

// Unlike thread_local, this is read without a call to check for an initializer.
extern __thread Caller current_caller;

class Scope {
public:
    explicit Scope(Caller caller) noexcept : outer_(current_caller) { current_caller = caller; }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { current_caller = outer_; }

    // SEAL's own code may hold pointers across a nested call, so sealjet takes only the outermost.
    bool is_outermost() const noexcept { return outer_ == Caller::program || outer_ == Caller::addresses_only; }

protected:
    // `caller`, unless the thread is in SEAL's code already, under stricter terms.
    static Caller at_least(Caller caller) noexcept {
        return current_caller == Caller::declined || current_caller == Caller::reference ? current_caller : caller;
    }

private:
    Caller outer_;
};

class SealScope : public Scope {
public:
    SealScope() noexcept : Scope(at_least(Caller::seal)) {}
};

// Spans a function that depends on code which the tree has changed, so that nothing is known of what it computes.
class ChangedScope : public Scope {
public:
    ChangedScope() noexcept : Scope(at_least(Caller::declined)) {}
};

} // namespace detail
} // namespace sealjet
