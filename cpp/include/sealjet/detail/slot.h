// A place for sealjet's data inside one of SEAL's objects. Not for use by programs.
#pragma once

#include <atomic>
#include <memory>

namespace sealjet {
namespace detail {

// Readies this copy of the library for objects that another copy has made, as making a context would have.
__attribute__((visibility("hidden"))) void start_library() noexcept;

// Holds at most one value of each type for each copy of the library. Any thread may add one on first use, and all go
// with the slot's owner.
class Slot {
public:
    class Value {
    public:
        virtual ~Value() { delete next_; }

    private:
        friend class Slot;

        const void *type_ = nullptr;
        Value *next_ = nullptr;
    };

    Slot() = default;
    Slot(Slot &&source) noexcept : first_(source.first_.exchange(nullptr)) {}

    Slot &operator=(Slot &&source) noexcept {
        delete first_.exchange(source.first_.exchange(nullptr));
        return *this;
    }

    ~Slot() { delete first_.load(); }

    // The `Derived` in the slot of `owner`, which is built from `sources` if there is none.
    template <typename Derived, typename Owner, typename... Sources>
    __attribute__((visibility("hidden"))) static Derived &of(const Owner &owner, const Sources &...sources) {
        // Its address stands for the type. Were it not hidden, the loader would give all copies the same one.
        static char type = 0;
        std::atomic<Value *> &place = owner.sealjet_.first_;
        std::unique_ptr<Derived> built;
        for (Value *first = place.load(std::memory_order_acquire);;) {
            for (Value *value = first; value != nullptr; value = value->next_) {
                if (value->type_ == &type) {
                    return static_cast<Derived &>(*value);
                }
            }
            if (built == nullptr) {
                start_library();
                built = std::make_unique<Derived>(sources...);
            }
            built->type_ = &type;
            built->next_ = first;
            if (place.compare_exchange_strong(first, built.get(), std::memory_order_acq_rel)) {
                return *built.release();
            }
            built->next_ = nullptr;
        }
    }

private:
    mutable std::atomic<Value *> first_{nullptr};
};

} // namespace detail
} // namespace sealjet
