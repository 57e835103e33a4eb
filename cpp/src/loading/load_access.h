// The adapter's way to the pools of SEAL's keys.
#pragma once

#include <seal/kswitchkeys.h>

#include <type_traits>

namespace sealjet::detail {

struct LoadAccess {
    template <typename Object>
    static Object make(const seal::MemoryPoolHandle &pool) {
        if constexpr (std::is_same_v<Object, seal::KSwitchKeys>) {
            Object keys;
            keys.pool_ = pool;
            return keys;
        } else {
            return Object(pool);
        }
    }
};

} // namespace sealjet::detail
