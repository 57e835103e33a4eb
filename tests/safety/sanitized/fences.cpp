// Rust's Arc learns that the other owners have gone by an atomic operation on its count, and follows that with an
// acquiring fence. ThreadSanitizer ignores fences, so here one acquires the word of the thread's last such operation.
#include <cstdint>

namespace {
__thread void *last_word = nullptr;
} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap dictates the names.
extern "C" {

using Word = std::uint64_t;

void __tsan_acquire(void *address);
Word __real___tsan_atomic64_load(void *address, int order);
Word __real___tsan_atomic64_fetch_sub(void *address, Word amount, int order);
Word __real___tsan_atomic64_compare_exchange_val(void *address, Word expected, Word value, int order, int on_failure);
void __real___tsan_atomic_thread_fence(int order);

Word __wrap___tsan_atomic64_load(void *address, int order) {
    return __real___tsan_atomic64_load(last_word = address, order);
}

Word __wrap___tsan_atomic64_fetch_sub(void *address, Word amount, int order) {
    return __real___tsan_atomic64_fetch_sub(last_word = address, amount, order);
}

Word __wrap___tsan_atomic64_compare_exchange_val(void *address, Word expected, Word value, int order, int on_failure) {
    return __real___tsan_atomic64_compare_exchange_val(last_word = address, expected, value, order, on_failure);
}

void __wrap___tsan_atomic_thread_fence(int order) {
    __real___tsan_atomic_thread_fence(order);
    if (order == __ATOMIC_ACQUIRE && last_word != nullptr) {
        __tsan_acquire(last_word);
    }
}
}
// NOLINTEND(bugprone-reserved-identifier)
