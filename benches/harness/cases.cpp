#include "cases.h"

#include <regex.h>

#include <algorithm>
#include <iostream>
#include <list>
#include <set>
#include <stdexcept>

namespace bench {

namespace {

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

} // namespace

std::string Case::name() const {
    return backend + '/' + group->family + '/' + group->set + '/' + operation + '/' + mode.name;
}

std::vector<Case> select_cases(const Options &options) {
    const std::list<Filter> filters(options.filters.begin(), options.filters.end());
    std::vector<Case> cases;
    add_evaluator_cases(options, cases);
    add_client_cases(options, cases);
    add_program_cases(options, cases);
    add_service_cases(options, cases);
    add_plan_cases(options, cases);
    add_algorithm_cases(options, cases);
    const auto is_left_out = [&](const Case &candidate) {
        const std::string name = candidate.name();
        return !std::all_of(filters.begin(), filters.end(), [&](const Filter &filter) { return filter.picks(name); });
    };
    cases.erase(std::remove_if(cases.begin(), cases.end(), is_left_out), cases.end());
    return cases;
}

void drop_unavailable(std::vector<Case> &cases) {
    std::map<std::pair<Requirement, std::string>, bool> is_missing;
    const auto cannot_run = [&](const Case &candidate) {
        const auto [verdict, is_new] = is_missing.try_emplace({candidate.group->requirement, candidate.backend}, false);
        try {
            if (is_new) {
                candidate.group->requirement(candidate.backend);
            }
        } catch (const std::runtime_error &error) {
            std::cerr << "Skipping " << error.what() << '\n';
            verdict->second = true;
        }
        return verdict->second;
    };
    cases.erase(std::remove_if(cases.begin(), cases.end(), cannot_run), cases.end());
}

} // namespace bench
