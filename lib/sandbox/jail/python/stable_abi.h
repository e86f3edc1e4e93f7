/* The little that we use of CPython's stable ABI (PEP 384), so that building for two architectures
 * needs no Python headers. */
#pragma once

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

extern PyObject PyType_Type;
extern PyObject *PyExc_OSError;

PyObject *PyBool_FromLong(long value);
PyObject *PyCFunction_NewEx(PyMethodDef *method, PyObject *self, PyObject *module);
PyObject *PyDict_GetItemString(PyObject *dict, const char *key);
int PyErr_CheckSignals(void);
void PyErr_Clear(void);
PyObject *PyErr_SetFromErrno(PyObject *type);
PyObject *PyErr_SetImportError(PyObject *message, PyObject *name, PyObject *path);
void PyEval_RestoreThread(void *thread);
void *PyEval_SaveThread(void);
PyObject *PyImport_ExecCodeModule(const char *name, PyObject *code);
PyObject *PyImport_ImportModule(const char *name);
long PyLong_AsLong(PyObject *number);
PyObject *PyLong_FromSsize_t(ssize_t value);
PyObject *PyLong_FromString(const char *text, char **end, int base);
PyObject *PyModuleDef_Init(void *definition);
PyObject *PyObject_Call(PyObject *callable, PyObject *arguments, PyObject *keywords);
PyObject *PyObject_CallFunction(PyObject *callable, const char *format, ...);
PyObject *PyObject_CallFunctionObjArgs(PyObject *callable, ...);
PyObject *PyObject_CallMethod(PyObject *object, const char *name, const char *format, ...);
PyObject *PyObject_GetAttrString(PyObject *object, const char *name);
int PyObject_IsTrue(PyObject *object);
int PyObject_SetAttrString(PyObject *object, const char *name, PyObject *value);
PyObject *PySys_GetObject(const char *name);
PyObject *PyTuple_GetItem(PyObject *tuple, ssize_t index);
const char *PyUnicode_AsUTF8AndSize(PyObject *text, ssize_t *len);
PyObject *PyUnicode_FromString(const char *text);
ssize_t PyUnicode_GetLength(PyObject *text);
PyObject *Py_BuildValue(const char *format, ...);
PyObject *Py_CompileString(const char *source, const char *file_name, int start);
void Py_DecRef(PyObject *object);
const char *Py_GetVersion(void);
void Py_IncRef(PyObject *object);
