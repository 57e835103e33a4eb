// Rust's Arc drops a reference with a releasing subtraction, and the last owner follows that with an acquiring fence.
// ThreadSanitizer ignores fences, so the acquisition is moved into the subtraction that reaches zero.
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap dictates the names.
extern "C" {

void __tsan_acquire(void *address);
std::uint64_t __real___tsan_atomic64_fetch_sub(void *address, std::uint64_t amount, int order);

std::uint64_t __wrap___tsan_atomic64_fetch_sub(void *address, std::uint64_t amount, int order) {
    const std::uint64_t before = __real___tsan_atomic64_fetch_sub(address, amount, order);
    if (order == __ATOMIC_RELEASE && amount == 1 && before == 1) {
        __tsan_acquire(address);
    }
    return before;
}
}
// NOLINTEND(bugprone-reserved-identifier)
