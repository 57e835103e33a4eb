// A place for sealjet's data inside one of SEAL's objects. Not for use by programs.
#pragma once

#include <atomic>

namespace sealjet {
namespace detail {

// Filled on first use, by any thread, and emptied with its owner.
class Slot {
public:
    struct Value {
        virtual ~Value() = default;
    };

    Slot() = default;
    Slot(Slot &&source) noexcept : value_(source.value_.exchange(nullptr)) {}

    Slot &operator=(Slot &&source) noexcept {
        delete value_.exchange(source.value_.exchange(nullptr));
        return *this;
    }

    ~Slot() { delete value_.load(); }

    // The value in the slot of `owner`, which is built from `source` if there is none.
    template <typename Derived, typename Owner, typename Source>
    static Derived &of(const Owner &owner, const Source &source) {
        std::atomic<Value *> &place = owner.sealjet_.value_;
        Value *value = place.load(std::memory_order_acquire);
        if (value == nullptr) {
            Value *built = new Derived(source);
            if (place.compare_exchange_strong(value, built, std::memory_order_acq_rel)) {
                value = built;
            } else {
                delete built;
            }
        }
        return static_cast<Derived &>(*value);
    }

private:
    mutable std::atomic<Value *> value_{nullptr};
};

} // namespace detail
} // namespace sealjet
