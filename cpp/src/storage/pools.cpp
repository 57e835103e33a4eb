// What the adapter can tell of a memory pool.
#include "adapter.h"

namespace sealjet::detail {

namespace {

// A pointer to a protected member may be formed in a derived class.
template <typename Pool>
struct Peek : Pool {
    static bool wipes(const seal::util::MemoryPool &pool) {
        return static_cast<const Pool &>(pool).*&Peek::clear_on_destruction_;
    }

    static bool is_exactly(const seal::util::MemoryPool &pool) {
        static const void *const table = virtual_table(Pool());
        return virtual_table(pool) == table;
    }
};

using SharedPool = Peek<seal::util::MemoryPoolMT>;
using UnsharedPool = Peek<seal::util::MemoryPoolST>;

__attribute__((noinline)) bool derived_pool_wipes(const seal::util::MemoryPool &pool) {
    // The word before a virtual table points to the class's RTTI, and is null for a class that was compiled without.
    if (static_cast<const void *const *>(virtual_table(pool))[-1] == nullptr) {
        return false;
    }
    return dynamic_cast<const seal::util::MemoryPoolMT *>(&pool) != nullptr
               ? SharedPool::wipes(pool)
               : dynamic_cast<const seal::util::MemoryPoolST *>(&pool) != nullptr && UnsharedPool::wipes(pool);
}

} // namespace

bool is_seals_own(const seal::util::MemoryPool &pool) {
    return SharedPool::is_exactly(pool) || UnsharedPool::is_exactly(pool);
}

bool wipes_its_memory(const seal::util::MemoryPool &pool) {
    if (SharedPool::is_exactly(pool)) {
        return SharedPool::wipes(pool);
    }
    if (UnsharedPool::is_exactly(pool)) {
        return UnsharedPool::wipes(pool);
    }
    return derived_pool_wipes(pool);
}

} // namespace sealjet::detail
