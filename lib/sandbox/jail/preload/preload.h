/* A Python that has imported some modules before its program is known, and then runs that program
 * as a new interpreter would. It is a library that is started so, with a socket as its stdin:
 *
 *   LD_PRELOAD=HOOKS_PATH/preload.so python3 [OPTION]... HOOKS_PATH/preload.py [MODULE]...
 *
 * where preload.py is PRELOAD_SCRIPT. If a module cannot be imported, or a call below fails, the
 * process writes one sentence as the last line of its stderr, and exits with 1.
 *
 * Like the extension in ../python, it suits any version from 3.7 on and any libc. Each of the
 * directories here is a front end, and makes one library together with the files beside this one.
 */
#pragma once

#include "core/base/list.h"

#define PRELOAD_LIBRARY_FILE "preload.so"
#define PRELOAD_SCRIPT_FILE "preload.py"
#define PRELOAD_SCRIPT "import _sbx_preload\n"

/* The front end defines this. It is called once the modules are imported, in the main thread, with
 * the interpreter's lock and beneath no Python frame. stdin is an empty pipe by then. */
_Noreturn void preload_serve(int socket);

/* Once, in a template. Fails if its children would share something that one could change, or would
 * lack something. Returns an inotify descriptor that is readable once a file that was loaded has
 * changed, which the caller closes. */
int preload_prepare_template(int socket);
/* In a child, after PyOS_AfterFork_Child, once it is locked down in its own sandbox and has closed
 * the template's descriptors. Gives it random numbers and files of its own. */
void preload_prepare_child(void);

/* With the run's stdio, files and working directory in place: whether the program could not tell
 * that it was not started with these. If not, the caller executes them. It runs none of its code.
 */
bool preload_can_run(const struct strings *argv, const struct strings *env);
/* Copies both, calls `release` so that the caller can free them, and runs the program to its exit.
 */
_Noreturn void preload_run(const struct strings *argv, const struct strings *env,
                           void (*release)(void));
