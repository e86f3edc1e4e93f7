/* Python runs unbuffered, at two system calls a print. During a flood of writes, sys.stdout.write
 * fills a struct stdout_buffer instead. The interpreter's lock guards it, and no Python code runs
 * between taking text and storing it. share/inside/stdout_buffer.py says when it is flushed. */
#include "sandbox/jail/stdout_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/jail/jail.h"
#include "sandbox/jail/python/hooks.h"

enum { FIRST_FLOOD_WRITES = 4096, FLOOD_WRITES = 1024, RUNNERS_PIPE = S_IFIFO | 0666 };

static struct stdout_buffer *buffer; /* NULL while closed */
static char path[sizeof JAIL_HOME "/" STDOUT_BUFFER_PREFIX + 20];
static pid_t owner;
static bool translates_line_ends;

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

/* Returns whether it was opened. One process at a time has the file of a pipe. */
static PyObject *open_buffer(PyObject *self, PyObject *none)
{
    (void)self, (void)none;
    struct stat pipe; /* an older glibc exports no fstat */
    if (buffer || translates_line_ends || syscall(SYS_fstat, STDOUT_FILENO, &pipe) != 0 ||
        pipe.st_mode != RUNNERS_PIPE)
        return PyBool_FromLong(false);
    (void)snprintf(path, sizeof path, JAIL_HOME "/" STDOUT_BUFFER_PREFIX "%ju",
                   (uintmax_t)pipe.st_ino);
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

static PyObject *flush_buffer(PyObject *self, PyObject *none)
{
    (void)self, (void)none;
    return flush() ? PyBool_FromLong(true) : NULL;
}

/* The child of a fork leaves the text and the file to its parent. */
static PyObject *close_buffer(PyObject *self, PyObject *none)
{
    (void)self, (void)none;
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

static PyObject *make_flood_handler(PyObject *unbuffered)
{
    static const char source[] =
#include "inside_stdout_buffer.py.inc"
        ;
    static PyMethodDef functions[] = {
        {"open_buffer", {open_buffer}, METH_NOARGS},
        {"flush_buffer", {flush_buffer}, METH_NOARGS},
        {"close_buffer", {close_buffer}, METH_NOARGS},
    };
    AUTO_OBJECT PyObject *module = module_from_source("_sbx_stdout_buffer", source);
    for (size_t i = 0; i < LEN(functions); i++)
        if (!module || !set_function(module, &functions[i], NULL))
            return NULL;
    return PyObject_CallMethod(module, "install", "(O)", unbuffered);
}

static bool count_unbuffered_write(PyObject *unbuffered)
{
    static uint64_t count;
    static PyObject *on_flood;
    if (++count == FIRST_FLOOD_WRITES && !(on_flood = make_flood_handler(unbuffered)))
        return false;
    if (!on_flood || count % FLOOD_WRITES != 0)
        return true;
    AUTO_OBJECT PyObject *none = PyObject_CallFunctionObjArgs(on_flood, NULL);
    return none != NULL;
}

static PyObject *write_text(PyObject *unbuffered, PyObject *text)
{
    if (!buffer && !count_unbuffered_write(unbuffered))
        return NULL;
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

/* A stream does not tell how it writes line ends, so this notes what it was told. */
static PyObject *reconfigure(PyObject *original, PyObject *arguments, PyObject *keywords)
{
    PyObject *result = PyObject_Call(original, arguments, keywords);
    PyObject *newline = result && keywords ? PyDict_GetItemString(keywords, "newline") : NULL;
    if (newline)
        translates_line_ends =
            PyObject_IsTrue(newline) && *PyUnicode_AsUTF8AndSize(newline, NULL) == '\r';
    return result;
}

bool hook_stdout(void)
{
    static PyMethodDef wrappers[] = {
        {"write", {write_text}, METH_O},
        {"reconfigure", {.with_keywords = reconfigure}, METH_VARARGS | METH_KEYWORDS},
    };
    PyObject *stream = PySys_GetObject("stdout");
    AUTO_OBJECT PyObject *is_unbuffered = PyObject_GetAttrString(stream, "write_through");
    PyErr_Clear(); /* stdout may be None */
    for (size_t i = 0; is_unbuffered && PyObject_IsTrue(is_unbuffered) && i < LEN(wrappers); i++) {
        AUTO_OBJECT PyObject *original = PyObject_GetAttrString(stream, wrappers[i].name);
        if (!original || !set_function(stream, &wrappers[i], original))
            return false;
    }
    return true;
}
