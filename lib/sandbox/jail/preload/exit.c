/* The program's exit. Python's own finalization joins the threads and calls the atexit functions.
 * What follows there only frees objects, which would copy the template's whole heap. So the process
 * exits at that point, unless freeing something could have an effect. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "sandbox/jail/preload/glue.h"

enum { STATUS_FLUSH_FAILED = 120, DESCRIPTORS_EXAMINED = 1024 };

static struct {
    bool is_known;
    bool is_interrupted;
    int status;
} ending;
/* Kept from before the program, which can replace them. */
static PyObject *unfreeze, *get_trace, *get_profile;

void heap_freeze(void)
{
    Py_DecRef(unfreeze);
    unfreeze = glue_call(GLUE_EXIT, "freeze", "()");
    get_trace = PySys_GetObject("gettrace");
    get_profile = PySys_GetObject("getprofile");
    Py_IncRef(get_trace);
    Py_IncRef(get_profile);
}

static bool returns_something(PyObject *function)
{
    AUTO_OBJECT PyObject *none = Py_BuildValue("");
    AUTO_OBJECT PyObject *result = function ? PyObject_CallObject(function, NULL) : NULL;
    PyErr_Clear();
    return result != none;
}

/* A tracer or a profiler would see the glue. */
static bool is_traced(void)
{
    return returns_something(get_trace) || returns_something(get_profile);
}

/* An object of an extension, such as a database, may write there as it is freed. */
static bool has_writable_descriptor(void)
{
    struct pollfd all[DESCRIPTORS_EXAMINED];
    const long count = MIN(sysconf(_SC_OPEN_MAX), DESCRIPTORS_EXAMINED);
    for (int fd = 0; fd < count; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    if (count < 0 || poll(all, (nfds_t)count, 0) < 0)
        return true;
    for (int fd = STDERR_FILENO + 1; fd < count; fd++)
        if (!(all[fd].revents & POLLNVAL) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
            return true;
    return false;
}

static bool can_skip_teardown(void)
{
    if (is_traced() || has_writable_descriptor())
        return false;
    AUTO_OBJECT PyObject *answer = glue_try(GLUE_EXIT, "can_skip_teardown", "()");
    PyErr_Clear();
    return answer && PyObject_IsTrue(answer) == 1;
}

static void thaw_heap(void)
{
    Py_DecRef(PyObject_CallObject(unfreeze, NULL));
    glue_release();
    PyErr_Clear();
}

static _Noreturn void leave(int status)
{
    if (ending.is_interrupted && signal(SIGINT, SIG_DFL) != SIG_ERR)
        (void)kill(getpid(), SIGINT);
    exit(ending.is_interrupted ? 128 + SIGINT : status);
}

/* atexit drops its functions' arguments once it has called them all. Beneath a frame, it is the
 * program that has cleared them. */
static void after_atexit(PyObject *capsule)
{
    (void)capsule;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (ending.is_known && !PyEval_GetFrame() && can_skip_teardown())
        leave(ending.status);
    thaw_heap();
    PyErr_Restore(type, value, traceback);
}

/* If it cannot, the capsule is freed here, and the heap thaws at once. */
static void register_after_atexit(void)
{
    AUTO_OBJECT PyObject *capsule = PyCapsule_New(&ending, NULL, after_atexit);
    if (capsule && !is_traced())
        Py_DecRef(glue_try(GLUE_EXIT, "keep_until_exit", "(O)", capsule));
    PyErr_Clear();
}

void exit_rehearse(void)
{
    (void)can_skip_teardown();
}

static void flush_stream(const char *name)
{
    PyObject *stream = PySys_GetObject(name);
    if (stream)
        Py_DecRef(PyObject_CallMethod(stream, "flush", NULL));
    PyErr_Clear();
}

static void note_system_exit(PyObject *exception)
{
    AUTO_OBJECT PyObject *status =
        is_traced() ? NULL : glue_try(GLUE_EXIT, "status_of", "(O)", exception);
    ending.status = status ? (int)PyLong_AsLong(status) : 0;
    ending.is_known = status && !PyErr_Occurred();
    PyErr_Clear();
}

void exit_after_script(PyObject *module)
{
    const bool is_system_exit = PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_SystemExit);
    const bool is_interrupted =
        PyErr_Occurred() == PyExc_KeyboardInterrupt && python_version() >= 0x0308;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    flush_stream("stderr");
    flush_stream("stdout");
    register_after_atexit();
    if (is_system_exit) {
        PyErr_NormalizeException(&type, &value, &traceback);
        note_system_exit(value);
    }
    PyObject *globals = PyModule_GetDict(module);
    if (!is_system_exit)
        Py_IncRef(globals);
    Py_DecRef(module);
    if (type) {
        PyErr_Restore(type, value, traceback);
        PyErr_Print(); /* it finalizes and exits at a SystemExit, also one from sys.excepthook */
    }
    ending.status = type != NULL;
    ending.is_interrupted = is_interrupted;
    ending.is_known = true;
    if (PyDict_DelItemString(globals, "__file__") != 0)
        PyErr_Clear();
    if (PyDict_DelItemString(globals, "__cached__") != 0)
        PyErr_Clear();
    Py_DecRef(globals);
    leave(Py_FinalizeEx() < 0 ? STATUS_FLUSH_FAILED : ending.status);
}
