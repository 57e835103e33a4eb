// For sealjet's own programs. The text is for people, and changes between releases.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace sealjet::detail {

std::string version();

// Labels and their texts: the tree's changes, the driver, the GPUs, the SIMD level, and what `auto` chooses. It starts
// the GPU.
std::vector<std::pair<std::string, std::string>> describe_machine();

// Runs or queues what this thread has recorded. Unlike synchronize, it does not wait for the device.
void flush();

// Those of the declined calls that depend on code which the tree has changed.
std::uint64_t calls_left_to_changed_code();

} // namespace sealjet::detail
