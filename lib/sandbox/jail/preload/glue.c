#include "sandbox/jail/preload/glue.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/jail/hook_files.h"

static const char *const sources[GLUE_END] = {[GLUE_PROGRAM] =
#include "inside_preload_program.py.inc"
                                                  ,
                                              [GLUE_RANDOM] =
#include "inside_preload_random.py.inc"
                                                  ,
                                              [GLUE_WARM_UP] =
#include "inside_preload_warm_up.py.inc"
                                                  ,
                                              [GLUE_TEMPLATE] =
#include "inside_preload_template.py.inc"
                                                  , [GLUE_EXIT] =
#include "inside_preload_exit.py.inc"
};

static PyObject *loaded[GLUE_END];
static bool is_released;

void preload_fail(const char *format, ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    for (char *at = sentence; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    (void)dprintf(STDERR_FILENO, "\n%s\n", sentence);
    _exit(1);
}

static const char *text_of(PyObject *object)
{
    PyObject *text = object ? PyObject_Str(object) : NULL;
    const char *utf8 = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    PyErr_Clear();
    return utf8 ? utf8 : "";
}

void preload_fail_in_python(const char *action, const char *subject)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    const char *message = text_of(value);
    if (!action)
        preload_fail("%s", message);
    preload_fail("cannot %s %s: %s%s%s", action, subject,
                 text_of(type ? PyObject_GetAttrString(type, "__name__") : NULL),
                 *message ? ": " : "", message);
}

/* It has builtins of its own, which the program cannot replace. */
static PyObject *load(const char *source)
{
    PyObject *modules = PyImport_GetModuleDict();
    static const char *const imported[] = {"gc", "time"};
    AUTO_OBJECT PyObject *modules_before = PyDict_Copy(modules);
    PyObject *globals = Py_BuildValue(
        "{sssNsssss(ssss)}", "__name__", "_sbx_preload", "__builtins__",
        PyDict_Copy(PyEval_GetBuiltins()), "HOOKS_PATH", HOOKS_PATH, "WORKSPACE", JAIL_WORKSPACE,
        "WRITABLE_PLACES", JAIL_WORKSPACE, JAIL_HOME, "/tmp", "/dev/shm");
    AUTO_OBJECT PyObject *code =
        globals ? Py_CompileString(source, "<sbx preload>", Py_file_input) : NULL;
    AUTO_OBJECT PyObject *none = code ? PyEval_EvalCode(code, globals, globals) : NULL;
    if (!none)
        preload_fail_in_python("preload", "in this Python");
    for (size_t i = 0; modules_before && i < LEN(imported); i++)
        if (!PyDict_GetItemString(modules_before, imported[i]) &&
            PyDict_DelItemString(modules, imported[i]) != 0)
            PyErr_Clear();
    return globals;
}

static PyObject *call(enum glue file, const char *function, const char *format, va_list values)
{
    AUTO_OBJECT PyObject *arguments = Py_VaBuildValue(format, values);
    if (!arguments || is_released)
        return NULL;
    if (!loaded[file])
        loaded[file] = load(sources[file]);
    return PyObject_CallObject(PyDict_GetItemString(loaded[file], function), arguments);
}

PyObject *glue_try(enum glue file, const char *function, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *result = call(file, function, format, values);
    va_end(values);
    return result;
}

PyObject *glue_call(enum glue file, const char *function, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *result = call(file, function, format, values);
    va_end(values);
    if (!result)
        preload_fail_in_python(PyErr_ExceptionMatches(PyExc_SystemExit) ? NULL : "preload, in",
                               function);
    return result;
}

void glue_release(void)
{
    for (size_t i = 0; !is_released && i < GLUE_END; i++)
        Py_DecRef(loaded[i]);
    is_released = true;
}

PyObject *bytes_list(const char *const *items)
{
    ssize_t count = 0;
    while (items && items[count])
        count++;
    PyObject *list = PyList_New(count);
    for (ssize_t i = 0; i < count; i++) {
        PyObject *item = list ? PyBytes_FromString(items[i]) : NULL;
        if (!item || PyList_SetItem(list, i, item) != 0)
            preload_fail("cannot preload: out of memory");
    }
    return list;
}

long python_version(void)
{
    static long version;
    if (!version) {
        const char *at = Py_GetVersion();
        long minor = 0;
        for (size_t i = 2; at[i] >= '0' && at[i] <= '9'; i++)
            minor = minor * 10 + (at[i] - '0');
        version = (long)(at[0] - '0') << 8 | minor;
    }
    return version;
}
