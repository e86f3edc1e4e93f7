/* The CPython extension that fills a struct stdout_buffer. It is loaded into whichever Python and
 * libc a sandbox has, so it uses only the stable ABI and links nothing. The interpreter's lock
 * guards the buffer, and no Python code runs between taking text and storing it. */
#include "jail/stdout_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jail/jail.h"
#include "jail/python/stable_abi.h"

static struct stdout_buffer *buffer; /* NULL while closed */
static char path[sizeof JAIL_HOME "/" STDOUT_BUFFER_PREFIX + 20];
static pid_t owner;

/* Other threads and signal handlers run meanwhile. False if one of the latter raised. */
static bool await_room(struct pollfd *output)
{
    void *thread = PyEval_SaveThread();
    (void)poll(output, 1, -1);
    PyEval_RestoreThread(thread);
    return PyErr_CheckSignals() == 0;
}

/* A pipe takes this much whole or not at all. The length goes first, so that a kill cannot make
 * the text arrive twice. */
static bool flush(void)
{
    while (buffer && buffer->len > 0) {
        struct pollfd output = {STDOUT_FILENO, POLLOUT, 0};
        if (poll(&output, 1, 0) <= 0) {
            if (!await_room(&output))
                return false;
            continue;
        }
        const uint32_t len = buffer->len;
        buffer->len = 0;
        if (write(STDOUT_FILENO, buffer->text, len) >= 0)
            break;
        if (errno != EINTR && errno != EAGAIN)
            return PyErr_SetFromErrno(PyExc_OSError) != NULL;
        buffer->len = len;
    }
    return true;
}

static PyObject *write_text(PyObject *unbuffered, PyObject *text)
{
    ssize_t len = 0;
    const char *utf8 = buffer ? PyUnicode_AsUTF8AndSize(text, &len) : NULL;
    const bool fits = utf8 && (size_t)len <= sizeof buffer->text;
    if (!utf8)
        PyErr_Clear();
    if (fits && buffer->len + (size_t)len > sizeof buffer->text && !flush())
        return NULL;
    if (!fits || !buffer)
        return PyObject_CallFunctionObjArgs(unbuffered, text, NULL);
    memcpy(buffer->text + buffer->len, utf8, (size_t)len);
    __atomic_store_n(&buffer->len, buffer->len + (uint32_t)len, __ATOMIC_RELEASE);
    return PyLong_FromSsize_t(PyUnicode_GetLength(text));
}

/* A replacement for sys.stdout.write, which calls `unbuffered` with what it cannot store. */
static PyObject *make_write(PyObject *module, PyObject *unbuffered)
{
    static PyMethodDef method = {"write", write_text, METH_O};
    (void)module;
    return PyCFunction_NewEx(&method, unbuffered, NULL);
}

/* Returns whether it was opened. One process at a time has the file of a pipe. */
static PyObject *open_buffer(PyObject *module, PyObject *pipe_inode)
{
    (void)module;
    if (buffer)
        return PyBool_FromLong(false);
    (void)snprintf(path, sizeof path, JAIL_HOME "/" STDOUT_BUFFER_PREFIX "%llu",
                   PyLong_AsUnsignedLongLong(pipe_inode));
    const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return PyBool_FromLong(false);
    /* Allocated first, since on a full disk the first store would be a SIGBUS. */
    void *memory = posix_fallocate(fd, 0, sizeof *buffer) == 0
                       ? mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    close(fd);
    if (memory == MAP_FAILED)
        unlink(path);
    else
        buffer = memory;
    owner = getpid();
    return PyBool_FromLong(buffer != NULL);
}

static PyObject *flush_buffer(PyObject *module, PyObject *none)
{
    (void)module, (void)none;
    return flush() ? PyBool_FromLong(true) : NULL;
}

/* The child of a fork leaves the text and the file to its parent. */
static PyObject *close_buffer(PyObject *module, PyObject *none)
{
    (void)module, (void)none;
    const bool is_owner = buffer && getpid() == owner;
    if (is_owner && !flush())
        return NULL;
    if (is_owner && buffer)
        unlink(path);
    if (buffer)
        munmap(buffer, sizeof *buffer);
    buffer = NULL;
    return PyBool_FromLong(true);
}

PyObject *PyInit_stdout_buffer(void);
PyObject *PyInit_stdout_buffer(void)
{
    static PyMethodDef methods[] = {
        {"make_write", make_write, METH_O},
        {"open", open_buffer, METH_O},
        {"flush", flush_buffer, METH_NOARGS},
        {"close", close_buffer, METH_NOARGS},
        {NULL},
    };
    static PyModuleDef module = {.references = 1, .name = "stdout_buffer", .methods = methods};
    return PyModuleDef_Init(&module);
}
