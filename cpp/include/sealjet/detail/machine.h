// For the sealjet command. The text is for people, and changes between releases.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace sealjet::detail {

std::string version();

// Labels and their texts: the driver, the GPUs, the SIMD level, and what `auto` chooses. It starts the GPU.
std::vector<std::pair<std::string, std::string>> describe_machine();

} // namespace sealjet::detail
