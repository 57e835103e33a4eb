/* For programs that use SEAL's C API, in whose library this function is. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* The message behind the error code of this thread's latest call of the C API. It is empty if that call succeeded, or
 * if the C API's own code refused it. */
const char *sealjet_c_api_error(void);

#ifdef __cplusplus
}
#endif
