/* <sealjet/plan.h> from C, on the backend that the argument names. src/plan/tests.rs checks the arithmetic in depth. */
#include <sealjet/plan.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEGREE = 1024, BATCH = 3, WORDS = BATCH * 2 * DEGREE, SKIPPED = 77 };

static const uint64_t moduli[] = {12289, 0xffffee001};
static const uint64_t target_modulus = 0xffffc4001;

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(int holds, const char *text, int line) {
    if (!holds) {
        (void)fprintf(stderr, "line %d: %s does not hold; the last error is \"%s\"\n", line, text,
                      sealjet_last_error());
        exit(EXIT_FAILURE);
    }
}

static int fails_with(sealjet_status status, sealjet_status expected, const char *part_of_message) {
    return status == expected && strstr(sealjet_last_error(), part_of_message) != NULL;
}

static uint64_t modulus_at(size_t index) {
    return moduli[index / DEGREE % 2];
}

static uint64_t words[WORDS], x[WORDS], shifted[WORDS], result[WORDS], converted[WORDS / 2];

static void fill_operands(void) {
    for (size_t i = 0; i < WORDS; i++) {
        words[i] = (i * 0x9e3779b97f4a7c15U) % (modulus_at(i) - 1) + 1;
        x[i] = i % DEGREE == 1;
    }
    for (size_t i = 0; i < WORDS; i++) {
        shifted[i] = i % DEGREE == 0 ? modulus_at(i) - words[i + DEGREE - 1] : words[i - 1];
    }
}

static void test_host_words(const sealjet_plan *plan) {
    memcpy(result, words, sizeof words);
    CHECK(sealjet_forward(plan, result, WORDS) == SEALJET_OK && memcmp(result, words, sizeof words) != 0);
    CHECK(sealjet_inverse(plan, result, WORDS) == SEALJET_OK && memcmp(result, words, sizeof words) == 0);
    CHECK(sealjet_multiply(plan, result, x, WORDS) == SEALJET_OK && memcmp(result, shifted, sizeof words) == 0);

    /* The coefficient 1 comes out as 1 + Q. */
    const uint64_t one = (1 + moduli[0] * moduli[1]) % target_modulus;
    CHECK(sealjet_convert(plan, x, WORDS, converted, WORDS / 2) == SEALJET_OK);
    for (size_t i = 0; i < WORDS / 2; i++) {
        CHECK(converted[i] == (i % DEGREE == 1 ? one : 0));
    }
}

static void test_buffers(const sealjet_plan *plan, int is_on_device) {
    sealjet_buffer *a = NULL;
    sealjet_buffer *b = NULL;
    sealjet_buffer *c = NULL;
    CHECK(sealjet_upload(plan, words, WORDS, &a) == SEALJET_OK && sealjet_upload(plan, x, WORDS, &b) == SEALJET_OK);
    CHECK((sealjet_device_address(a) != 0) == is_on_device);
    CHECK(sealjet_forward_buffer(plan, a) == SEALJET_OK && sealjet_inverse_buffer(plan, a) == SEALJET_OK);
    CHECK(sealjet_multiply_buffer(plan, a, b) == SEALJET_OK && sealjet_synchronize() == SEALJET_OK);
    CHECK(sealjet_download(a, result, WORDS) == SEALJET_OK && memcmp(result, shifted, sizeof words) == 0);
    CHECK(sealjet_convert_buffer(plan, b, &c) == SEALJET_OK && sealjet_download(c, result, WORDS / 2) == SEALJET_OK);
    CHECK(memcmp(result, converted, sizeof converted) == 0);

    CHECK(fails_with(sealjet_forward_buffer(plan, c), SEALJET_FOREIGN_BUFFER, "other sizes"));
    CHECK(fails_with(sealjet_multiply_buffer(plan, a, a), SEALJET_BAD_ARGUMENT, "overlap"));
    CHECK(fails_with(sealjet_forward_buffer(plan, NULL), SEALJET_BAD_ARGUMENT, "the buffer is null"));
    sealjet_buffer_destroy(a);
    sealjet_buffer_destroy(b);
    sealjet_buffer_destroy(c);
    sealjet_buffer_destroy(NULL);
}

static void test_refusals(sealjet_plan *good) {
    sealjet_plan *plan = good;
    CHECK(fails_with(sealjet_plan_create(&plan, 1000, moduli, 2, 1, NULL), SEALJET_BAD_DEGREE, "1000") && !plan);
    CHECK(fails_with(sealjet_plan_create(&plan, 4096, moduli, 2, 1, NULL), SEALJET_BAD_MODULI, "12289"));
    CHECK(fails_with(sealjet_plan_create(&plan, DEGREE, NULL, 0, 1, NULL), SEALJET_BAD_MODULI, "0 moduli"));
    CHECK(fails_with(sealjet_plan_create(&plan, DEGREE, moduli, 2, 0, NULL), SEALJET_BAD_BATCH, "batch"));
    CHECK(fails_with(sealjet_plan_create(NULL, DEGREE, moduli, 2, 1, NULL), SEALJET_BAD_ARGUMENT, "null"));
    const sealjet_plan_options unknown = {.twiddles = -1};
    CHECK(fails_with(sealjet_plan_create(&plan, DEGREE, moduli, 2, 1, &unknown), SEALJET_BAD_ARGUMENT, "twiddles"));
    const sealjet_plan_options gpu = {.backend = SEALJET_BACKEND_CUDA};
    CHECK(fails_with(sealjet_plan_create(&plan, 16, moduli, 2, 1, &gpu), SEALJET_UNAVAILABLE, "1024"));

    CHECK(fails_with(sealjet_forward(good, words, WORDS - 1), SEALJET_BAD_LENGTH, "6143"));
    CHECK(fails_with(sealjet_forward(good, NULL, WORDS), SEALJET_BAD_ARGUMENT, "null"));
    CHECK(fails_with(sealjet_forward(NULL, words, WORDS), SEALJET_BAD_ARGUMENT, "the plan is null"));
    CHECK(fails_with(sealjet_multiply(good, words, words, WORDS), SEALJET_BAD_ARGUMENT, "overlap"));
    words[5] = moduli[0];
    CHECK(fails_with(sealjet_inverse(good, words, WORDS), SEALJET_UNREDUCED_WORD, "word 5"));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    sealjet_plan_options options = {.target_moduli = &target_modulus, .target_modulus_count = 1, .measure = 1};
    options.backend = strcmp(argv[1], "cpu") == 0    ? SEALJET_BACKEND_CPU
                      : strcmp(argv[1], "cuda") == 0 ? SEALJET_BACKEND_CUDA
                                                     : SEALJET_BACKEND_EMULATED;
    sealjet_plan *plan = NULL;
    const sealjet_status status = sealjet_plan_create(&plan, DEGREE, moduli, 2, BATCH, &options);
    if (status == SEALJET_UNAVAILABLE && options.backend == SEALJET_BACKEND_CUDA) {
        puts(sealjet_last_error());
        return SKIPPED;
    }
    CHECK(status == SEALJET_OK && strncmp(sealjet_plan_description(plan), argv[1], strlen(argv[1])) == 0);

    fill_operands();
    test_host_words(plan);
    test_buffers(plan, options.backend != SEALJET_BACKEND_CPU);
    test_refusals(plan);
    sealjet_plan_destroy(plan);
    return EXIT_SUCCESS;
}
