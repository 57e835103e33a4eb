#include "support/subprocess.h"

#include "support/differential.h"

#include <sealjet/sealjet.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <system_error>

namespace tests {

namespace {

void check(int error, const char *what) {
    if (error != 0) {
        throw std::system_error(error, std::generic_category(), what);
    }
}

std::vector<char *> environment_with(std::vector<std::string> &assignments) {
    std::vector<char *> environment;
    for (char **entry = environ; *entry != nullptr; ++entry) {
        if (std::string_view(*entry).rfind("SEALJET_", 0) != 0) {
            environment.push_back(*entry);
        }
    }
    for (std::string &assignment : assignments) {
        environment.push_back(assignment.data());
    }
    environment.push_back(nullptr);
    return environment;
}

std::string read_to_end(int descriptor) {
    std::string text;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 0; (count = read(descriptor, buffer.data(), buffer.size())) > 0;) {
        text.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return text;
}

} // namespace

int child_main() {
    try {
        Rig rig({scheme_type::bfv, 1024, {40, 40, 40}});
        Ciphertext sum = rig.ciphertext(rig.top());
        const Ciphertext term = rig.ciphertext(rig.top());
        rig.evaluator.add_inplace(sum, term);
        rig.evaluator.add_inplace(sum, term);
        std::cout << "used " << sealjet::statistics().backend << '\n';
        exception_from([&] { rig.evaluator.add_inplace(sum, Ciphertext()); });
        saved(sum);
        return EXIT_SUCCESS;
    } catch (const std::exception &error) {
        std::cout << error.what() << '\n';
        return EXIT_FAILURE;
    }
}

ChildResult run_child(std::vector<std::string> assignments) {
    std::array<int, 2> ends{};
    check(pipe(ends.data()) == 0 ? 0 : errno, "pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);

    std::string program = "/proc/self/exe";
    std::string flag = child_flag;
    const std::array<char *, 3> arguments{program.data(), flag.data(), nullptr};
    pid_t child = 0;
    const int error =
        posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment_with(assignments).data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    std::string output = read_to_end(ends[0]);
    close(ends[0]);
    check(error, "posix_spawn");

    int status = 0;
    check(waitpid(child, &status, 0) == child ? 0 : errno, "waitpid");
    return {status == 0, std::move(output)};
}

} // namespace tests
