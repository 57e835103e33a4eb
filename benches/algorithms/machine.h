// Where an algorithm runs: its memory and its queue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace algorithms {

class Machine {
public:
    virtual ~Machine() = default;

    virtual std::string description() const = 0;
    /// The most shared memory that one block may have.
    virtual std::size_t shared_bytes() const = 0;
    /// Filled with words that no algorithm should produce.
    virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
    /// In either direction. Waits for the queue and for the copy.
    virtual void copy(void *to, const void *from, std::size_t bytes) = 0;
    virtual void wait() = 0;
};

inline constexpr unsigned char rubbish = 0xe7;

/// Host memory, with nothing to wait for.
std::unique_ptr<Machine> host_machine(std::size_t shared_bytes);

struct Shape {
    std::uint32_t blocks;
    std::uint32_t threads;
    std::size_t shared_bytes;
};

/// Queues one kernel.
using Step = std::function<void()>;

} // namespace algorithms
