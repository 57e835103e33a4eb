// short_programs: compares very short random programs with SEAL's own code, on the backend that SEALJET_BACKEND names.
#include "search.h"

#include <algorithm>
#include <charconv>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>

namespace tests::short_programs {

namespace {

constexpr const char *usage = R"(usage: short_programs [OPTION...]
  --family=NAME      tiny (the default), device, or capped for device programs under 32 caps each
  --first=NUMBER     the first program (0)
  --count=NUMBER     how many to run (100000)
  --jobs=NUMBER      processes (one for each core)
  --patience=SECONDS after which a program has hung (120)
  --expect=NAME,...  counts of the statistics that must not stay at zero
)";

std::uint64_t number_in(const std::string &text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
        throw std::invalid_argument("'" + text + "' is not a whole number");
    }
    return value;
}

Search parse(const std::vector<std::string> &arguments) {
    const std::map<std::string, Family> families{
        {"tiny", Family::tiny}, {"device", Family::device}, {"capped", Family::capped}};
    Search search;
    search.count = 100000;
    search.jobs = std::thread::hardware_concurrency();
    for (const std::string &argument : arguments) {
        const std::string name = argument.substr(0, argument.find('='));
        const std::string value = argument.substr(std::min(name.size() + 1, argument.size()));
        if (name == "--family" && families.count(value) != 0) {
            search.family = families.at(value);
        } else if (name == "--first") {
            search.first = number_in(value);
        } else if (name == "--count") {
            search.count = number_in(value);
        } else if (name == "--jobs") {
            search.jobs = static_cast<unsigned>(number_in(value));
        } else if (name == "--patience") {
            search.patience = std::chrono::seconds(number_in(value));
        } else if (name == "--expect") {
            std::istringstream names(value);
            for (std::string expected; std::getline(names, expected, ',');) {
                search.expected.push_back(expected);
            }
        } else {
            throw std::invalid_argument("unknown option " + argument);
        }
    }
    search.jobs = std::max(search.jobs, 1U);
    return search;
}

} // namespace

} // namespace tests::short_programs

int main(int argc, char **argv) {
    using namespace tests::short_programs;
    try {
        return run(parse({argv + 1, argv + argc})) ? EXIT_SUCCESS : EXIT_FAILURE;
    } catch (const std::exception &error) {
        std::cerr << "short_programs: " << error.what() << '\n' << usage;
        return EXIT_FAILURE;
    }
}
