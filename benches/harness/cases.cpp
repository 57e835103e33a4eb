#include "cases.h"

#include "fixtures/scoped_setting.h"

#include <regex.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <stdexcept>

namespace bench {

namespace {

constexpr std::array backends{"off", "cpu", "emulated", "cuda"};

/// Google Benchmark's own filter would see the suffixes that it appends to a name, and does not tell what it picked.
class Filter {
public:
    explicit Filter(const std::string &pattern) : inverted_(pattern.front() == '-') {
        if (regcomp(&regex_, pattern.substr(inverted_ ? 1 : 0).c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
            throw std::invalid_argument("the filter '" + pattern + "' is not a regular expression");
        }
    }

    Filter(const Filter &) = delete;
    Filter &operator=(const Filter &) = delete;

    ~Filter() { regfree(&regex_); }

    bool picks(const std::string &name) const {
        return (regexec(&regex_, name.c_str(), 0, nullptr, 0) == 0) != inverted_;
    }

private:
    bool inverted_;
    regex_t regex_{};
};

void add_cases(const fixtures::ParameterSet &set, seal::scheme_type scheme, const Filter &filter,
               std::vector<Case> &cases) {
    for (const Operation &operation : operations(scheme)) {
        for (const Mode &mode : modes()) {
            for (const char *backend : backends) {
                Case candidate{backend, scheme, &set, &operation, mode};
                if (filter.picks(candidate.name())) {
                    cases.push_back(std::move(candidate));
                }
            }
        }
    }
}

} // namespace

std::string Case::name() const {
    return backend + '/' + fixtures::scheme_name(scheme) + '/' + set->name + '/' + operation->name + '/' + mode.name;
}

std::vector<Case> select_cases(const Options &options) {
    const Filter filter(options.filter);
    std::vector<Case> cases;
    for (const auto &set : options.sets) {
        for (const auto scheme : fixtures::schemes) {
            add_cases(set, scheme, filter, cases);
        }
    }
    return cases;
}

void drop_unavailable(std::vector<Case> &cases) {
    for (const char *backend : backends) {
        const auto uses_backend = [&](const Case &candidate) { return candidate.backend == backend; };
        if (std::none_of(cases.begin(), cases.end(), uses_backend)) {
            continue;
        }
        try {
            const fixtures::ScopedSetting probe("SEALJET_BACKEND", backend);
        } catch (const std::runtime_error &error) {
            std::cerr << "Skipping " << backend << ": " << error.what() << '\n';
            cases.erase(std::remove_if(cases.begin(), cases.end(), uses_backend), cases.end());
        }
    }
}

} // namespace bench
