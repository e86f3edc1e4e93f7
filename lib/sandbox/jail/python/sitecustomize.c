/* Installs the hooks, and makes way for the installation's own sitecustomize. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/jail/hook_files.h"
#include "sandbox/jail/python/hooks.h"

PyObject *module_from_source(const char *name, const char *source)
{
    AUTO_OBJECT PyObject *code = Py_CompileString(source, name, Py_file_input);
    return code ? PyImport_ExecCodeModule(name, code) : NULL;
}

bool set_function(PyObject *owner, PyMethodDef *function, PyObject *self)
{
    AUTO_OBJECT PyObject *value = PyCFunction_NewEx(function, self, NULL);
    return value && PyObject_SetAttrString(owner, function->name, value) == 0;
}

static PyObject *find_spec(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static const char source[] =
#include "inside_figures.py.inc"
        ;
    (void)self;
    PyObject *first = PyTuple_GetItem(arguments, 0);
    const char *name = first ? PyUnicode_AsUTF8AndSize(first, NULL) : NULL;
    if (!name || (strcmp(name, "matplotlib.pyplot") != 0 && strcmp(name, "PIL.Image") != 0)) {
        PyErr_Clear();
        return Py_BuildValue("");
    }
    AUTO_OBJECT PyObject *figures = module_from_source("_sbx_figures", source);
    AUTO_OBJECT PyObject *find = figures ? PyObject_GetAttrString(figures, "find_spec") : NULL;
    return find ? PyObject_Call(find, arguments, keywords) : NULL;
}

static bool hook_imports(void)
{
    static PyMethodDef function = {
        "find_spec", {.with_keywords = find_spec}, METH_VARARGS | METH_KEYWORDS};
    AUTO_OBJECT PyObject *finder =
        PyObject_CallFunction(&PyType_Type, "s(){ss}", "Finder", "__module__", "_sbx_figures");
    AUTO_OBJECT PyObject *none =
        finder && set_function(finder, &function, NULL)
            ? PyObject_CallMethod(PySys_GetObject("meta_path"), "insert", "iO", 0, finder)
            : NULL;
    return none != NULL;
}

static PyObject *cpu_count(PyObject *count, PyObject *none)
{
    (void)none;
    Py_IncRef(count);
    return count;
}

/* A pod's /sys is its node's, and Python heeds this variable by itself only from 3.13 on. */
static bool hook_cpu_count(void)
{
    static PyMethodDef function = {"cpu_count", {cpu_count}, METH_NOARGS};
    const char *text = getenv("PYTHON_CPU_COUNT");
    if (!text || *text < '1' || text[strspn(text, "0123456789")])
        return true;
    AUTO_OBJECT PyObject *count = PyLong_FromString(text, NULL, 10);
    if (!count || PyLong_AsLong(count) == sysconf(_SC_NPROCESSORS_ONLN))
        return count != NULL;
    AUTO_OBJECT PyObject *os = PyImport_ImportModule("os");
    return os && set_function(os, &function, count);
}

static bool import_next(void)
{
    AUTO_OBJECT PyObject *none =
        PyObject_CallMethod(PySys_GetObject("path"), "remove", "s", HOOKS_PATH);
    AUTO_OBJECT PyObject *next = none ? PyImport_ImportModule("sitecustomize") : NULL;
    return next != NULL;
}

/* For a subinterpreter, where from 3.13 on any error would be printed. */
static PyObject *define_empty_module(void)
{
    static const PyModuleDef_Slot slots[] = {
        {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
        {Py_mod_gil, Py_MOD_GIL_NOT_USED},
        {0},
    };
    static struct {
        void *object_header[4]; /* the first two only in a free-threaded build */
        struct module_definition rest;
    } definition = {.rest = {.name = "sitecustomize", .slots = slots}};
    const bool is_free_threaded = strstr(Py_GetVersion(), "free-threading") != NULL;
    return PyModuleDef_Init(&definition.object_header[is_free_threaded ? 0 : 2]);
}

/* It ends as a missing module would, which site ignores. Only the first interpreter of a process
 * gets the hooks. */
__attribute__((visibility("default"))) PyObject *PyInit_sitecustomize(void);
PyObject *PyInit_sitecustomize(void)
{
    static bool has_run;
    const bool is_first = !has_run;
    has_run = true;
    if (!is_first && PyLong_AsLong(PySys_GetObject("hexversion")) >= 0x030d0000)
        return define_empty_module();
    if (is_first && !(hook_stdout() && hook_imports() && hook_cpu_count() && import_next()))
        return NULL;
    AUTO_OBJECT PyObject *name = PyUnicode_FromString("sitecustomize");
    return name ? PyErr_SetImportError(name, name, NULL) : NULL;
}
