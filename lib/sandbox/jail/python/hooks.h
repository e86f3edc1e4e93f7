/* Private to this directory: the extension that each CPython of a sandbox loads as its
 * sitecustomize. One in Python would add a tenth to every start, by waking the compiler. It must
 * suit any version and any libc, so it links nothing and calls little. */
#pragma once

#include "core/base/macros.h"
#include "sandbox/jail/python/stable_abi.h"

static inline void python_release(PyObject **object)
{
    Py_DecRef(*object);
}
#define AUTO_OBJECT CLEANUP(python_release)

/* Each of these fails with a Python exception set. */

/* Runs a module of share/inside. */
PyObject *module_from_source(const char *name, const char *source);
/* Makes a C function an attribute of `owner`. It gets `self` as its first argument. */
MUST_USE bool set_function(PyObject *owner, PyMethodDef *function, PyObject *self);

MUST_USE bool hook_stdout(void);
