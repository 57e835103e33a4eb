// The cases and their selection by name.
#pragma once

#include "options.h"
#include "timing.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace bench {

struct Group;

struct Case {
    std::string backend;
    std::shared_ptr<const Group> group;
    std::string operation;
    Mode mode;

    std::string name() const;
};

struct Result {
    Timing timing;
    std::map<std::string, double> counters;
    std::string label = {};
};

/// What the cases of a group share, such as keys, operands and reference results.
class Workload {
public:
    virtual ~Workload() = default;

    /// Checks and times a case. Throws if its result is wrong or another backend computed it.
    virtual Result run(const Case &current) = 0;
};

/// Throws std::runtime_error, saying what is missing and why, if this machine lacks the backend.
using Requirement = void (*)(const std::string &backend);

/// The cases of one family and set.
struct Group {
    std::string family;
    std::string set;
    Requirement requirement;
    /// Takes those of the group's cases that will run.
    std::function<std::unique_ptr<Workload>(const std::vector<Case> &, const Options &)> make_workload;
};

// These keep a group's cases together, with stock SEAL's before the others of its kind.
void add_evaluator_cases(const Options &options, std::vector<Case> &cases);
void add_client_cases(const Options &options, std::vector<Case> &cases);
void add_program_cases(const Options &options, std::vector<Case> &cases);
void add_service_cases(const Options &options, std::vector<Case> &cases);
void add_plan_cases(const Options &options, std::vector<Case> &cases);
void add_algorithm_cases(const Options &options, std::vector<Case> &cases);

std::vector<Case> select_cases(const Options &options);

/// Removes the cases of backends that this machine lacks, and says so.
void drop_unavailable(std::vector<Case> &cases);

std::string gpu_name();

} // namespace bench
