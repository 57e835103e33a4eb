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
    // Like Scope(Caller::seal), but a declined call stays one.
    Scope() noexcept : Scope(current_caller == Caller::declined ? Caller::declined : Caller::seal) {}

private:
    Caller outer_;
};

class SealScope : public Scope {
public:
    SealScope() noexcept : Scope() {}
};

} // namespace detail
} // namespace sealjet
