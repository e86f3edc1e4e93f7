/* Stands in for libc's getenv, to learn which variables the interpreter and its libraries read. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/jail/preload/glue.h"

static char names[64 * KIB];
static size_t names_len; /* beyond the array once a name did not fit */
static bool has_stopped;

/* Any thread may be here. Two that race can only record a name twice. */
static void record(const char *name, size_t len)
{
    const size_t known = __atomic_load_n(&names_len, __ATOMIC_RELAXED);
    if (known > sizeof names)
        return;
    for (size_t at = 0; at < known; at += strnlen(names + at, known - at) + 1)
        if (len < known - at && memcmp(names + at, name, len + 1) == 0)
            return;
    const size_t at = __atomic_fetch_add(&names_len, len + 1, __ATOMIC_RELAXED);
    if (at + len < sizeof names)
        memcpy(names + at, name, len + 1);
}

EXPORTED char *getenv(const char *name)
{
    const size_t len = strlen(name);
    if (!__atomic_load_n(&has_stopped, __ATOMIC_RELAXED))
        record(name, len);
    for (char **entry = environ; len > 0 && entry && *entry; entry++)
        if (strncmp(*entry, name, len) == 0 && (*entry)[len] == '=')
            return *entry + len + 1;
    return NULL;
}

/* A process that gained privileges would not have loaded this library. */
EXPORTED char *secure_getenv(const char *name)
{
    return getenv(name);
}

PyObject *getenv_names(void)
{
    const size_t len = __atomic_load_n(&names_len, __ATOMIC_RELAXED);
    return len > sizeof names ? Py_BuildValue("") : PyBytes_FromStringAndSize(names, (ssize_t)len);
}

void getenv_stop_recording(void)
{
    __atomic_store_n(&has_stopped, true, __ATOMIC_RELAXED);
}
