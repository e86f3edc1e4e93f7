/* The little that we use of CPython's stable ABI (PEP 384), so that building for two architectures
 * needs no Python headers. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct python_object PyObject;

enum { METH_VARARGS = 1, METH_KEYWORDS = 2, METH_NOARGS = 4, METH_O = 8 };
enum { Py_file_input = 257 };

typedef struct {
    const char *name;
    union {
        PyObject *(*plain)(PyObject *self, PyObject *argument);
        PyObject *(*with_keywords)(PyObject *self, PyObject *arguments, PyObject *keywords);
    } call;
    int flags;
    const char *doc;
} PyMethodDef;

enum { Py_mod_multiple_interpreters = 3, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED = 2 };
enum { Py_mod_gil = 4, Py_MOD_GIL_NOT_USED = 1 };

typedef struct {
    int slot;
    size_t value;
} PyModuleDef_Slot;

/* A PyModuleDef, after its object header. */
struct module_definition {
    void *interpreters_own[3];
    const char *name;
    const char *doc;
    ssize_t state_size;
    PyMethodDef *methods;
    const PyModuleDef_Slot *slots;
    void *collector_hooks[3];
};

/* Weak, so that a program other than CPython gets as far as being told so. */
extern PyObject PyType_Type __attribute__((weak));
extern PyObject *PyExc_KeyboardInterrupt __attribute__((weak));
extern PyObject *PyExc_OSError __attribute__((weak));
extern PyObject *PyExc_SystemExit __attribute__((weak));

int PyArg_ParseTuple(PyObject *arguments, const char *format, ...);
PyObject *PyBool_FromLong(long value);
char *PyBytes_AsString(PyObject *bytes);
PyObject *PyBytes_FromString(const char *text);
PyObject *PyBytes_FromStringAndSize(const char *text, ssize_t len);
PyObject *PyCFunction_NewEx(PyMethodDef *method, PyObject *self, PyObject *module);
PyObject *PyCapsule_New(void *pointer, const char *name, void (*destructor)(PyObject *));
PyObject *PyDict_Copy(PyObject *dict);
int PyDict_DelItemString(PyObject *dict, const char *key);
PyObject *PyDict_GetItemString(PyObject *dict, const char *key);
int PyDict_SetItemString(PyObject *dict, const char *key, PyObject *value);
int PyErr_CheckSignals(void);
void PyErr_Clear(void);
int PyErr_ExceptionMatches(PyObject *type);
void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
void PyErr_NormalizeException(PyObject **type, PyObject **value, PyObject **traceback);
PyObject *PyErr_Occurred(void);
void PyErr_Print(void);
void PyErr_Restore(PyObject *type, PyObject *value, PyObject *traceback);
PyObject *PyErr_SetFromErrno(PyObject *type);
PyObject *PyErr_SetImportError(PyObject *message, PyObject *name, PyObject *path);
PyObject *PyEval_EvalCode(PyObject *code, PyObject *globals, PyObject *locals);
PyObject *PyEval_GetBuiltins(void);
void *PyEval_GetFrame(void);
void PyEval_RestoreThread(void *thread);
void *PyEval_SaveThread(void);
PyObject *PyImport_AddModule(const char *name);
int PyImport_AppendInittab(const char *name, PyObject *(*init)(void));
PyObject *PyImport_ExecCodeModule(const char *name, PyObject *code);
PyObject *PyImport_GetModuleDict(void);
PyObject *PyImport_ImportModule(const char *name);
PyObject *PyList_GetItem(PyObject *list, ssize_t index);
PyObject *PyList_New(ssize_t len);
int PyList_SetItem(PyObject *list, ssize_t index, PyObject *item);
ssize_t PyList_Size(PyObject *list);
long PyLong_AsLong(PyObject *number);
PyObject *PyLong_FromSsize_t(ssize_t value);
PyObject *PyLong_FromString(const char *text, char **end, int base);
PyObject *PyModuleDef_Init(void *definition);
PyObject *PyModule_GetDict(PyObject *module);
void PyOS_AfterFork_Child(void);
void PyOS_AfterFork_Parent(void);
void PyOS_BeforeFork(void);
PyObject *PyObject_Call(PyObject *callable, PyObject *arguments, PyObject *keywords);
PyObject *PyObject_CallFunction(PyObject *callable, const char *format, ...);
PyObject *PyObject_CallFunctionObjArgs(PyObject *callable, ...);
PyObject *PyObject_CallMethod(PyObject *object, const char *name, const char *format, ...);
PyObject *PyObject_CallObject(PyObject *callable, PyObject *arguments);
PyObject *PyObject_GetAttrString(PyObject *object, const char *name);
int PyObject_IsTrue(PyObject *object);
int PyObject_SetAttrString(PyObject *object, const char *name, PyObject *value);
PyObject *PyObject_Str(PyObject *object);
PyObject *PySys_GetObject(const char *name);
PyObject *PyTuple_GetItem(PyObject *tuple, ssize_t index);
const char *PyUnicode_AsUTF8AndSize(PyObject *text, ssize_t *len);
PyObject *PyUnicode_FromString(const char *text);
ssize_t PyUnicode_GetLength(PyObject *text);
PyObject *Py_BuildValue(const char *format, ...);
PyObject *Py_CompileString(const char *source, const char *file_name, int start);
void Py_DecRef(PyObject *object);
int Py_FinalizeEx(void);
const char *Py_GetVersion(void) __attribute__((weak));
void Py_IncRef(PyObject *object);
int Py_IsInitialized(void);
PyObject *Py_VaBuildValue(const char *format, va_list arguments);

/* Outside the stable ABI, but the same in every version. Nothing in it reads source as a script is
 * read. */
PyObject *PyRun_FileExFlags(FILE *file, const char *name, int start, PyObject *globals,
                            PyObject *locals, int closes, void *flags);
