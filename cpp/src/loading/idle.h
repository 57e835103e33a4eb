// A few objects that take long to set up, kept for whichever thread needs one next.
#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace sealjet::detail {

// It has no lock that a fork could leave taken, and no destructor, so a static object's may still save or load.
template <typename Object>
class Idle {
public:
    // Null if there is none.
    std::unique_ptr<Object> take() noexcept {
        for (std::atomic<Object *> &place : places_) {
            if (Object *const object = place.load() == nullptr ? nullptr : place.exchange(nullptr)) {
                return std::unique_ptr<Object>(object);
            }
        }
        return nullptr;
    }

    void keep(std::unique_ptr<Object> object) noexcept {
        for (std::atomic<Object *> &place : places_) {
            if (Object *none = nullptr; place.load() == nullptr && place.compare_exchange_strong(none, object.get())) {
                (void)object.release(); // NOLINT(bugprone-unused-return-value): the place owns it now.
                return;
            }
        }
    }

private:
    std::array<std::atomic<Object *>, 8> places_{};
};

} // namespace sealjet::detail
