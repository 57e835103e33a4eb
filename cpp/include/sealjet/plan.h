/* Transforms, polynomial products and base conversion by themselves, for C and C++.
 * docs/reference/plans.md has an example.
 *
 * An operand has batch * modulus_count * degree words: polynomial after polynomial, and in each, `degree` words for one
 * modulus after another. Every word is below its modulus. Any number of threads may execute one plan at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sealjet_plan sealjet_plan;
/* An operand that stays where its plan computes. It may outlive the plan, and suits any other of the same sizes. */
typedef struct sealjet_buffer sealjet_buffer;

/* After anything but SEALJET_OK, sealjet_last_error() names the cause. Bad input is left unchanged. */
typedef enum sealjet_status {
    SEALJET_OK,
    /* Not a power of two from 2 to 131072. */
    SEALJET_BAD_DEGREE,
    /* Not 1 to 256 distinct primes of up to 60 bits, each 1 modulo 2 * degree. */
    SEALJET_BAD_MODULI,
    SEALJET_BAD_BATCH,
    SEALJET_BAD_LENGTH,
    SEALJET_UNREDUCED_WORD,
    /* It has other sizes, moduli or another device than the plan. */
    SEALJET_FOREIGN_BUFFER,
    /* A null pointer, an unknown option, overlapping operands, a conversion without target moduli, a refused setting.
     */
    SEALJET_BAD_ARGUMENT,
    /* The machine lacks the backend, or the backend does not take this size. */
    SEALJET_UNAVAILABLE,
    SEALJET_OUT_OF_DEVICE_MEMORY,
    SEALJET_FAILED
} sealjet_status;

/* AUTO is the one that SEALJET_BACKEND names, or else a GPU if there is one and an operand has 2^14 words or more. */
enum { SEALJET_BACKEND_AUTO, SEALJET_BACKEND_CUDA, SEALJET_BACKEND_CPU, SEALJET_BACKEND_EMULATED };
/* The GPU's tables: N entries for each modulus, or about twice the square root of N. */
enum { SEALJET_TWIDDLES_AUTO, SEALJET_TWIDDLES_PERFORMANCE, SEALJET_TWIDDLES_MEMORY };
/* Whether the GPU multiplies between the forward and the inverse transform without leaving the kernel. */
enum { SEALJET_FUSION_AUTO, SEALJET_FUSION_FUSED, SEALJET_FUSION_UNFUSED };

/* Start from all zeros, which are the defaults. */
typedef struct sealjet_plan_options {
    int backend;
    int twiddles;
    int fusion;
    /* If not zero, the candidates for all that is left open are timed, and the quickest is kept. */
    int measure;
    /* The base to convert to, or null. */
    const uint64_t *target_moduli;
    size_t target_modulus_count;
} sealjet_plan_options;

/* `options` may be null. On failure, *plan is null. */
sealjet_status sealjet_plan_create(sealjet_plan **plan, size_t degree, const uint64_t *moduli, size_t modulus_count,
                                   size_t batch, const sealjet_plan_options *options);
/* Both take null. */
void sealjet_plan_destroy(sealjet_plan *plan);
void sealjet_buffer_destroy(sealjet_buffer *buffer);

/* The kernels that the plan chose, as in "cuda, performance twiddles, FP64, fused". It lasts as long as the plan. */
const char *sealjet_plan_description(const sealjet_plan *plan);
/* The message of this thread's latest failure. */
const char *sealjet_last_error(void);

/* Word i becomes the value at the smallest primitive 2N-th root of unity to the power 2 * bit_reverse(i) + 1. */
sealjet_status sealjet_forward(const sealjet_plan *plan, uint64_t *words, size_t length);
sealjet_status sealjet_inverse(const sealjet_plan *plan, uint64_t *words, size_t length);
/* Each polynomial of `target` times the same one of `other`, modulo x^N + 1. Both have `length` coefficients. */
sealjet_status sealjet_multiply(const sealjet_plan *plan, uint64_t *target, const uint64_t *other, size_t length);
/* Fast base conversion: x becomes x + k * Q, where Q is the product of the moduli and k is below their count. */
sealjet_status sealjet_convert(const sealjet_plan *plan, const uint64_t *source, size_t source_length, uint64_t *target,
                               size_t target_length);

/* Makes a buffer. On failure, *buffer is null. */
sealjet_status sealjet_upload(const sealjet_plan *plan, const uint64_t *words, size_t length, sealjet_buffer **buffer);
/* Waits for the work that is queued on the buffer. */
sealjet_status sealjet_download(const sealjet_buffer *buffer, uint64_t *words, size_t length);

/* As above. On a GPU they return once the work is queued. The conversion makes a new buffer. */
sealjet_status sealjet_forward_buffer(const sealjet_plan *plan, sealjet_buffer *buffer);
sealjet_status sealjet_inverse_buffer(const sealjet_plan *plan, sealjet_buffer *buffer);
sealjet_status sealjet_multiply_buffer(const sealjet_plan *plan, sealjet_buffer *target, const sealjet_buffer *other);
sealjet_status sealjet_convert_buffer(const sealjet_plan *plan, const sealjet_buffer *source, sealjet_buffer **target);

/* The buffer's address on the GPU, which never changes, or 0 for a plan on the CPU. Your own kernels
 * may read it after sealjet_synchronize(), and write reduced words to it if they finish before the plan's next call. */
uint64_t sealjet_device_address(const sealjet_buffer *buffer);
/* Waits until the device has finished all queued work. */
sealjet_status sealjet_synchronize(void);

#ifdef __cplusplus
}
#endif
