// Kernels that are compiled once for each degree.
#pragma once

#include "common/platform.cuh"

// Makes the kernels name_1 to name_<most_log_rows> out of the function template `name<LogRows>`. A block has
// `threads(LogRows)` threads, with few enough registers for `threads_per_sm` of them to share a multiprocessor.
#define KERNEL_FAMILY(name, Params, most_log_rows, threads, threads_per_sm)                                            \
    FAMILY_UP_TO_##most_log_rows(name, Params, threads, threads_per_sm)

#define FAMILY_MEMBER(log_rows, name, Params, threads, threads_per_sm)                                                 \
    KERNEL(name##_##log_rows, Params, threads(log_rows), (threads_per_sm) / threads(log_rows)) {                       \
        name<log_rows>(params);                                                                                        \
    }
#define FAMILY_UP_TO_1(...) FAMILY_MEMBER(1, __VA_ARGS__)
#define FAMILY_UP_TO_2(...) FAMILY_UP_TO_1(__VA_ARGS__) FAMILY_MEMBER(2, __VA_ARGS__)
#define FAMILY_UP_TO_3(...) FAMILY_UP_TO_2(__VA_ARGS__) FAMILY_MEMBER(3, __VA_ARGS__)
#define FAMILY_UP_TO_4(...) FAMILY_UP_TO_3(__VA_ARGS__) FAMILY_MEMBER(4, __VA_ARGS__)
#define FAMILY_UP_TO_5(...) FAMILY_UP_TO_4(__VA_ARGS__) FAMILY_MEMBER(5, __VA_ARGS__)
#define FAMILY_UP_TO_6(...) FAMILY_UP_TO_5(__VA_ARGS__) FAMILY_MEMBER(6, __VA_ARGS__)
#define FAMILY_UP_TO_7(...) FAMILY_UP_TO_6(__VA_ARGS__) FAMILY_MEMBER(7, __VA_ARGS__)
#define FAMILY_UP_TO_8(...) FAMILY_UP_TO_7(__VA_ARGS__) FAMILY_MEMBER(8, __VA_ARGS__)
