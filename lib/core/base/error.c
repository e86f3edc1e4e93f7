#include "core/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(3, 0)
static void compose(struct error *err, const char *tail, const char *format, va_list args)
{
    char message[sizeof err->message] = "";
    (void)vsnprintf(message, sizeof message, format, args);
    size_t used = strlen(message);
    if (*tail)
        (void)snprintf(message + used, sizeof message - used, ": %s", tail);
    memcpy(err->message, message, sizeof message);
}

void error_set(struct error *err, enum reason reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
    err->reason = reason;
}

void error_set_errno(struct error *err, enum reason reason, const char *format, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, format);
    compose(err, strerror(cause), format, args);
    va_end(args);
    err->reason = reason;
    errno = cause;
}

void error_prefix(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->message, format, args);
    va_end(args);
}
