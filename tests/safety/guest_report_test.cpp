// The file of SEALJET_STATS, in a program that forks and changes its directory.
#include <gtest/gtest.h>
#include <sealjet/sealjet.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

namespace tests {
namespace {

namespace fs = std::filesystem;

/// Returns how many files a process and its child leave where they named `pattern`. The parent's is left out.
long files_of_a_child(const std::string &pattern) {
    std::string directory = fs::temp_directory_path() / "sealjet-XXXXXX";
    EXPECT_NE(mkdtemp(directory.data()), nullptr);
    (void)std::fflush(nullptr);
    const auto count = [&] { return std::distance(fs::directory_iterator(directory), {}); };
    const pid_t parent = fork();
    if (parent == 0) {
        fs::current_path(directory);
        sealjet::configure("SEALJET_STATS", pattern);
        fs::current_path("..");
        if (fork() != 0) {
            wait(nullptr);
            std::exit(static_cast<int>(count()));
        }
        std::exit(EXIT_SUCCESS);
    }
    int status = -1;
    waitpid(parent, &status, 0);
    EXPECT_EQ(count(), WEXITSTATUS(status) + 1);
    fs::remove_all(directory);
    return WEXITSTATUS(status);
}

TEST(GuestReport, StaysWhereItWasNamedAndAChildWritesOnlyItsOwn) {
    EXPECT_EQ(files_of_a_child("counts.json"), 0);
    EXPECT_EQ(files_of_a_child("counts-%p.json"), 1);
}

} // namespace
} // namespace tests
