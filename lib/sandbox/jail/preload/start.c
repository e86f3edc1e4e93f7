/* From the library's loading, through the imports, to the front end. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "sandbox/jail/hook_files.h"
#include "sandbox/jail/preload/glue.h"

#define MODULE_NAME "_sbx_preload"

/* Clear of what the imports open, and within the kernel's smallest table of descriptors. */
enum { SOCKET_NUMBER = 60 };

long long preload_started_ns;
static int front_end_socket;
static char **first_env;

static void import_modules(PyObject *names)
{
    for (ssize_t i = 0; i < PyList_Size(names); i++) {
        const char *name = PyUnicode_AsUTF8AndSize(PyList_GetItem(names, i), NULL);
        AUTO_OBJECT PyObject *module = name ? PyImport_ImportModule(name) : NULL;
        if (!module)
            preload_fail_in_python("import", name ? name : "a module");
    }
}

/* By the function that runs the script, beside sys.modules and this call's arguments. */
static bool is_main_held(void)
{
    AUTO_OBJECT PyObject *count = PyObject_CallFunction(PySys_GetObject("getrefcount"), "(O)",
                                                        PyImport_AddModule("__main__"));
    return count && PyLong_AsLong(count) >= 3;
}

static void preload(PyObject *capsule)
{
    (void)capsule;
    if (!Py_IsInitialized() || PyEval_GetFrame() || !is_main_held())
        preload_fail("cannot preload in this Python, which ends a script in an unknown way");
    PyObject *names = glue_call(GLUE_PROGRAM, "before_imports", "(NN)",
                                bytes_list((const char *const *)first_env), getenv_names());
    const bool has_imports = PyList_Size(names) > 0;
    Py_DecRef(glue_call(GLUE_RANDOM, "watch_seeding", "()"));
    import_modules(names);
    if (has_imports)
        Py_DecRef(glue_call(GLUE_WARM_UP, "warm_up", "()"));
    Py_DecRef(glue_call(GLUE_RANDOM, "stop_watching", "()"));
    getenv_stop_recording();
    Py_DecRef(glue_call(GLUE_PROGRAM, "after_imports", "(NNi)",
                        bytes_list((const char *const *)environ), getenv_names(), has_imports));
    Py_DecRef(names);
    (void)fflush(NULL);
    command_line_prepare();
    heap_freeze();
    preload_serve(front_end_socket);
}

/* Python deletes __file__ when a script has ended. So that value's destructor runs beneath no frame
 * and at no depth of recursion, just where a script starts. */
static PyObject *init_module(void)
{
    static struct {
        void *object_header[2];
        struct module_definition rest;
    } definition = {.rest = {.name = MODULE_NAME}};
    static bool has_run;
    if (!has_run) {
        has_run = true;
        AUTO_OBJECT PyObject *capsule = PyCapsule_New(&definition, NULL, preload);
        if (!capsule ||
            PyObject_SetAttrString(PyImport_AddModule("__main__"), "__file__", capsule) != 0)
            preload_fail_in_python("preload", "in this Python");
    }
    return PyModuleDef_Init(&definition);
}

static void check_interpreter(void)
{
    if (!Py_GetVersion)
        preload_fail("cannot preload: the runtime's command is not CPython itself");
    const char *version = Py_GetVersion();
    if (python_version() < 0x0307)
        preload_fail("cannot preload in Python %.*s: it takes 3.7 or later",
                     (int)strcspn(version, " "), version);
    if (strstr(version, "free-threading"))
        preload_fail("cannot preload in a free-threaded Python");
}

static bool leave_ld_preload(void)
{
    static const char own[] = HOOKS_PATH "/" PRELOAD_LIBRARY_FILE;
    const char *value = getenv("LD_PRELOAD");
    const char *found = value ? strstr(value, own) : NULL;
    if (!found)
        return true;
    const char *after = found + strlen(own);
    int before = (int)(found - value);
    if (*after)
        after++;
    else if (before > 0)
        before--;
    char *others;
    if (asprintf(&others, "%.*s%s", before, value, after) < 0)
        return false;
    const int result = *others ? setenv("LD_PRELOAD", others, 1) : unsetenv("LD_PRELOAD");
    free(others);
    return result == 0;
}

static bool keep_first_env(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    first_env = calloc(count + 1, sizeof *first_env);
    return first_env && memcpy(first_env, environ, count * sizeof *first_env);
}

static bool take_socket(void)
{
    front_end_socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, SOCKET_NUMBER);
    if (front_end_socket < 0) /* the limit on descriptors is lower */
        front_end_socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int ends[2];
    return front_end_socket >= 0 && pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == 0 &&
           close(ends[0]) == 0 && close(ends[1]) == 0;
}

__attribute__((constructor)) static void on_load(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    preload_started_ns = now.tv_sec * 1000000000LL + now.tv_nsec;
    check_interpreter();
    if (!leave_ld_preload() || !keep_first_env() || !take_socket() ||
        PyImport_AppendInittab(MODULE_NAME, init_module) != 0)
        preload_fail("cannot preload: %s", strerror(errno));
}
