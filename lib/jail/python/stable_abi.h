/* The little that we use of CPython's stable ABI (PEP 384), so that building for two architectures
 * needs no Python headers. A free-threaded build has another. */
#pragma once

#include <sys/types.h>

typedef struct python_object PyObject;

enum { METH_NOARGS = 4, METH_O = 8 };

typedef struct {
    const char *name;
    PyObject *(*call)(PyObject *self, PyObject *argument);
    int flags;
    const char *doc;
} PyMethodDef;

typedef struct {
    ssize_t references;
    void *interpreters_own[4];
    const char *name;
    const char *doc;
    ssize_t state_size;
    PyMethodDef *methods;
    void *unused_hooks[4];
} PyModuleDef;

extern PyObject *PyExc_OSError;

PyObject *PyBool_FromLong(long value);
PyObject *PyCFunction_NewEx(PyMethodDef *method, PyObject *self, PyObject *module);
int PyErr_CheckSignals(void);
void PyErr_Clear(void);
PyObject *PyErr_SetFromErrno(PyObject *type);
void PyEval_RestoreThread(void *thread);
void *PyEval_SaveThread(void);
unsigned long long PyLong_AsUnsignedLongLong(PyObject *number);
PyObject *PyLong_FromSsize_t(ssize_t value);
PyObject *PyModuleDef_Init(PyModuleDef *module);
PyObject *PyObject_CallFunctionObjArgs(PyObject *callable, ...);
const char *PyUnicode_AsUTF8AndSize(PyObject *text, ssize_t *len);
ssize_t PyUnicode_GetLength(PyObject *text);
