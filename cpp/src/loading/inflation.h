// What other loaders need to know of a stream that may be inflated.
#pragma once

#include <cstdint>
#include <istream>

namespace sealjet::detail {

// As tellg, but in the bytes that the program has handed in, before any inflation.
std::int64_t input_position(std::istream &stream);

} // namespace sealjet::detail
