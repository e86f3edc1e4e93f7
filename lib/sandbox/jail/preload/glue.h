/* Private to the files of this directory: their halves in Python, share/inside/preload_*.py, and
 * what else they share. */
#pragma once

#include "sandbox/jail/preload/preload.h"
#include "sandbox/jail/python/hooks.h"

#define EXPORTED __attribute__((visibility("default")))

enum glue { GLUE_PROGRAM, GLUE_RANDOM, GLUE_WARM_UP, GLUE_TEMPLATE, GLUE_EXIT, GLUE_END };

/* Calls a function of a file, which is loaded at first use and is not in sys.modules. `format` is
 * Py_BuildValue's, for a tuple. Fails with an exception set. */
PyObject *glue_try(enum glue file, const char *function, const char *format, ...);
/* The same, but failure ends the process. The glue gives its own sentence in a SystemExit. */
PyObject *glue_call(enum glue file, const char *function, const char *format, ...);
/* Lets go of the modules that the glue imported. Every later call fails, with no exception. */
void glue_release(void);
PyObject *bytes_list(const char *const *items);
/* As in sys.hexversion, less the last two bytes: 0x030b. */
long python_version(void);

_Noreturn void preload_fail(const char *format, ...) PRINTF_LIKE(1, 2);
/* Adds the pending exception to the sentence. */
_Noreturn void preload_fail_in_python(const char *action, const char *subject);

/* The names that getenv was asked for, each ended by a NUL, or None if one was missed. */
PyObject *getenv_names(void);
void getenv_stop_recording(void);

void command_line_prepare(void);
/* Makes the two the process's own, in `environ` and where the kernel allows, in /proc. */
void command_line_replace(const struct strings *argv, const struct strings *env);

/* Takes all that exists out of the collector's sight, and so out of the program's exit. */
void heap_freeze(void);
void exit_rehearse(void);
/* Ends the interpreter as Python does after a script. An exception may be pending. It
 * takes the reference. */
_Noreturn void exit_after_script(PyObject *module);
void run_rehearse(void);
/* In a child, those that it had written in place of the imports. */
void template_remove_files(void);

/* When the process started, in nanoseconds since 1970. */
extern long long preload_started_ns;
