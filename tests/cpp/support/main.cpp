#include "support/subprocess.h"

#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char **argv) {
    if (argc == 2 && std::string(argv[1]) == tests::child_flag) {
        return tests::child_main();
    }
    testing::InitGoogleTest(&argc, argv);
    const auto &results = *testing::UnitTest::GetInstance();
    // A filter that matches nothing must not pass.
    if (RUN_ALL_TESTS() != 0 || results.test_to_run_count() == 0) {
        return EXIT_FAILURE;
    }
    // Lets ctest show a backend that this machine lacks as skipped, not as passed.
    constexpr int all_skipped = 77;
    return results.skipped_test_count() > 0 && results.successful_test_count() == 0 ? all_skipped : EXIT_SUCCESS;
}
