// Runs a kernel that was compiled with the library's host platform, with a fiber for each thread of a block.
#pragma once

#include "../machine.h"

namespace algorithms {

/// As on an H100.
inline constexpr std::size_t emulated_shared_bytes = 227 << 10;

/// A fiber runs until its next barrier, and blocks take their threads in alternating order, so a missing barrier shows
/// as a wrong result. Throws std::logic_error for a shape that CUDA refuses, for threads that disagree about a
/// barrier, and for a write past the shared memory.
void run_on_fibers(const Shape &shape, std::uint32_t max_threads, const std::function<void()> &kernel);

} // namespace algorithms
