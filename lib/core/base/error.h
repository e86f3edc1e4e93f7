/* A fallible call returns false and leaves one sentence here: the place, the cause, the way out. */
#pragma once

#include "core/base/reason.h"

struct error {
    enum reason reason;
    char message[1024];
};

/* In a message, what follows this is the fix. */
#define FIX_MARK "; to fix it, "

void error_set(struct error *err, enum reason reason, const char *format, ...) PRINTF_LIKE(3, 4);
void error_set_errno(struct error *err, enum reason reason, const char *format, ...)
    PRINTF_LIKE(3, 4);
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Macros, so that the compiler and the analyzer can see that the value is false. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false) /* adds ": " and errno's text */
#define fail_in(...) (error_prefix(__VA_ARGS__), false)       /* names the place of an error */
