// Settings, through configure() and through the environment.
#include "support/backends.h"
#include "support/differential.h"
#include "support/subprocess.h"

#include <stdexcept>

namespace tests {
namespace {

using fixtures::ScopedSetting;

/// The message of the std::invalid_argument with which configure() must refuse the setting.
std::string refusal(const std::string &name, const std::string &value) {
    try {
        const ScopedSetting setting(name, value);
    } catch (const std::invalid_argument &error) {
        return error.what();
    }
    ADD_FAILURE() << name << "='" << value << "' was accepted";
    return {};
}

std::string canonical(const std::string &name, const std::string &value) {
    const ScopedSetting setting(name, value);
    return sealjet::setting(name);
}

TEST(Settings, AnUnknownChoiceIsRefusedWithTheValidOnes) {
    const std::vector<std::pair<std::string, std::vector<std::string>>> choices = {
        {"SEALJET_BACKEND", {"auto", "cuda", "cpu", "emulated", "off"}},
        {"SEALJET_TWIDDLES", {"auto", "performance", "memory"}},
        {"SEALJET_SIMD", {"auto", "avx512ifma", "avx2", "scalar"}},
        {"SEALJET_POINTERS", {"stable", "transient"}},
        {"SEALJET_FP64", {"off"}},
    };
    for (const auto &[name, valid] : choices) {
        const ScopedSetting before(name, valid.back());
        const std::string message = refusal(name, "quantum");
        EXPECT_EQ(sealjet::setting(name), valid.back());
        EXPECT_PRED_FORMAT2(testing::IsSubstring, name, message);
        EXPECT_PRED_FORMAT2(testing::IsSubstring, "quantum", message);
        for (const std::string &choice : valid) {
            EXPECT_PRED_FORMAT2(testing::IsSubstring, choice, message);
        }
    }
}

TEST(Settings, AMalformedNumberIsRefusedByName) {
    const std::vector<std::pair<std::string, std::string>> malformed = {
        {"SEALJET_THREADS", "-1"},        {"SEALJET_THREADS", "two"},
        {"SEALJET_DEVICE", "1.5"},        {"SEALJET_DEVICE_MEMORY", "lots"},
        {"SEALJET_DEVICE_MEMORY", "-8G"}, {"SEALJET_DEVICE_MEMORY", "99999999999999999999G"},
    };
    for (const auto &[name, value] : malformed) {
        EXPECT_PRED_FORMAT2(testing::IsSubstring, name, refusal(name, value));
    }
}

TEST(Settings, AnUnknownNameIsRefused) {
    try {
        sealjet::configure("SEALJET_TURBO", "on");
        FAIL() << "SEALJET_TURBO was accepted";
    } catch (const std::invalid_argument &error) {
        EXPECT_PRED_FORMAT2(testing::IsSubstring, "SEALJET_TURBO", error.what());
    }
}

TEST(Settings, OrdinarySpellingsAreAccepted) {
    EXPECT_EQ(canonical("SEALJET_BACKEND", "CPU"), "cpu");
    EXPECT_EQ(canonical("SEALJET_BACKEND", " cpu "), "cpu");
    EXPECT_EQ(canonical("SEALJET_TWIDDLES", "Memory"), "memory");
    EXPECT_EQ(canonical("SEALJET_THREADS", " 2"), "2");

    const std::string eight_gigabytes = canonical("SEALJET_DEVICE_MEMORY", "8G");
    EXPECT_NE(eight_gigabytes, canonical("SEALJET_DEVICE_MEMORY", "8M"));
    for (const std::string &same : {std::string("8 GiB"), std::string("8g"), std::string("8192M"), eight_gigabytes}) {
        EXPECT_EQ(canonical("SEALJET_DEVICE_MEMORY", same), eight_gigabytes) << same;
    }
}

TEST(Settings, AnEmptyValueMeansTheDefault) {
    const ScopedSetting backend("SEALJET_BACKEND", "off");
    const ScopedSetting pointers("SEALJET_POINTERS", "transient");
    EXPECT_EQ(canonical("SEALJET_BACKEND", ""), "auto");
    EXPECT_EQ(canonical("SEALJET_POINTERS", ""), "stable");
}

/// Each of these is either there, or refused with the old value left in place.
TEST(Settings, WhatTheMachineLacksIsARuntimeError) {
    const std::vector<std::array<std::string, 3>> requests = {{"SEALJET_BACKEND", "off", "cuda"},
                                                              {"SEALJET_SIMD", "scalar", "avx512ifma"}};
    for (const auto &[name, old_value, value] : requests) {
        const ScopedSetting before(name, old_value);
        try {
            sealjet::configure(name, value);
            EXPECT_EQ(sealjet::setting(name), value);
        } catch (const std::runtime_error &) {
            EXPECT_EQ(sealjet::setting(name), old_value);
        }
    }
}

TEST(Settings, TheEnvironmentChoosesTheBackend) {
    EXPECT_EQ(run_child({"SEALJET_BACKEND=off"}).output, "used off\n");
    EXPECT_EQ(run_child({"SEALJET_BACKEND= CPU "}).output, "used cpu\n");
}

TEST(Settings, AShortProgramDoesNotStartTheGpu) {
    EXPECT_EQ(run_child({}).output, "used cpu\n");
    EXPECT_EQ(run_child({"SEALJET_BACKEND="}).output, "used cpu\n");
}

TEST(Settings, ABadValueInTheEnvironmentStopsTheProgram) {
    for (const std::string name : {"SEALJET_BACKEND", "SEALJET_TWIDDLES", "SEALJET_THREADS"}) {
        const ChildResult child = run_child({name + "=quantum"});
        EXPECT_FALSE(child.succeeded) << name;
        EXPECT_PRED_FORMAT2(testing::IsSubstring, name, child.output);
    }
}

TEST(Settings, ANamedBackendThatCannotStartStopsTheProgram) {
    const ChildResult child = run_child({"SEALJET_BACKEND=cuda", "SEALJET_DEVICE=99"});
    EXPECT_FALSE(child.succeeded);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "the cuda backend is not available", child.output);
}

} // namespace
} // namespace tests
