/* Runs the program's script as the interpreter's own main function does. */
#include <errno.h>
#include <string.h>

#include "sandbox/jail/preload/glue.h"

bool preload_can_run(const struct strings *argv, const struct strings *env)
{
    AUTO_OBJECT PyObject *answer =
        glue_try(GLUE_PROGRAM, "can_run", "(NN)", bytes_list(argv->items), bytes_list(env->items));
    PyErr_Clear();
    if (answer && PyObject_IsTrue(answer) == 1)
        return true;
    template_remove_files();
    return false;
}

void run_rehearse(void)
{
    static char source[] = "import os\nx = [len(str(i)) for i in (1, 2.0)]\n";
    Py_DecRef(glue_call(GLUE_PROGRAM, "rehearse", "()"));
    FILE *file = fmemopen(source, sizeof source - 1, "r");
    AUTO_OBJECT PyObject *globals = Py_BuildValue("{sO}", "__builtins__", PyEval_GetBuiltins());
    if (file && globals)
        Py_DecRef(PyRun_FileExFlags(file, "<sbx preload>", Py_file_input, globals, globals, 1, 0));
    PyErr_Clear();
}

void preload_run(const struct strings *argv, const struct strings *env, void (*release)(void))
{
    command_line_replace(argv, env);
    PyObject *name = glue_call(GLUE_PROGRAM, "become_program", "(NN)", bytes_list(argv->items),
                               bytes_list(env->items));
    release();
    const char *path = PyBytes_AsString(name);
    FILE *file = fopen(path, "rbe");
    if (!file)
        preload_fail("cannot open %s: %s", path, strerror(errno));
    /* The call that ran PRELOAD_SCRIPT holds a reference, and never returns. So that is ours. */
    PyObject *module = PyImport_AddModule("__main__");
    PyObject *globals = PyModule_GetDict(module);
    Py_DecRef(PyRun_FileExFlags(file, path, Py_file_input, globals, globals, 1, NULL));
    exit_after_script(module);
}
