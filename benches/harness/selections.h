// Named choices of cases.
#pragma once

#include <string>

namespace bench {

/// The regular expression for a selection's cases. Throws std::invalid_argument for an unknown name.
std::string selection_filter(const std::string &name);

} // namespace bench
