/* Stands in for libc's getenv, to learn which variables the interpreter and its libraries read. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/jail/preload/glue.h"

static char names[64 * KIB];
static size_t names_len;
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_missed_one, has_stopped;

static bool add_once(const char *name, size_t len)
{
    for (size_t at = 0; at < names_len; at += strlen(names + at) + 1)
        if (strcmp(names + at, name) == 0)
            return true;
    if (len >= sizeof names - names_len)
        return false;
    memcpy(names + names_len, name, len + 1);
    names_len += len + 1;
    return true;
}

/* It never waits, since the caller may be a signal handler or the child of a fork. */
static void record(const char *name, size_t len)
{
    const bool is_locked = pthread_mutex_trylock(&names_lock) == 0;
    if (!is_locked || !add_once(name, len))
        __atomic_store_n(&has_missed_one, true, __ATOMIC_RELAXED);
    if (is_locked)
        (void)pthread_mutex_unlock(&names_lock);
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
    (void)pthread_mutex_lock(&names_lock);
    const size_t len = names_len;
    (void)pthread_mutex_unlock(&names_lock);
    if (__atomic_load_n(&has_missed_one, __ATOMIC_RELAXED))
        return Py_BuildValue("");
    return PyBytes_FromStringAndSize(names, (ssize_t)len);
}

void getenv_stop_recording(void)
{
    __atomic_store_n(&has_stopped, true, __ATOMIC_RELAXED);
}
