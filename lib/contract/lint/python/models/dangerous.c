/* Findings that have no target: code from strings, other programs, loaders, native code. */
#include "contract/lint/python/models/api.h"

enum action { BLOCK, BLOCK_IF_TEXT, BLOCK_UNLESS_OWN, WARN, IMPORT_TOP, IMPORT, LOAD };

#define ALWAYS(rule) BLOCK, rule, API_DANGEROUS | API_UNIONS
#define ON_READ(rule) BLOCK, rule, API_ATTRIBUTE

/* clang-format off */
static const struct api rows[] = {
    {"builtins", "eval", ALWAYS(RULE_EVAL)},
    {"builtins", "exec execfile", ALWAYS(RULE_EXEC)},
    {"builtins", "compile", ALWAYS(RULE_COMPILE)},
    {"builtins", "<computed>", BLOCK, RULE_COMPUTED_BUILTIN},
    {"six", "exec_", ALWAYS(RULE_EXEC)},
    {"code", "interact InteractiveInterpreter InteractiveConsole", ALWAYS(RULE_EXEC)},
    {"code codeop", "compile_command Compile CommandCompiler", ALWAYS(RULE_COMPILE)},
    {"types", "CodeType FunctionType LambdaType", BLOCK, RULE_COMPILE, API_UNIONS},
    {"_xxsubinterpreters _interpreters", "run_string exec", ALWAYS(RULE_EXEC)},
    {"timeit", "timeit repeat Timer", BLOCK_IF_TEXT, RULE_CODE_STRING, 0, "0 stmt", "1 setup"},
    {"cProfile profile pdb", "run runctx runeval", ALWAYS(RULE_CODE_STRING)},
    {"cProfile.Profile profile.Profile pdb.Pdb bdb.Bdb trace.Trace", "run runctx runeval",
     BLOCK, RULE_CODE_STRING},
    {"builtins", "__builtins__", ON_READ(RULE_INTERNALS)},
    {"*", "__globals__ __builtins__ f_builtins", ON_READ(RULE_INTERNALS)},
    {"*", "__subclasses__", BLOCK_UNLESS_OWN, RULE_INTERNALS, API_ATTRIBUTE},
    {"pickle _pickle marshal dill cloudpickle", "load loads Unpickler", WARN, RULE_UNPICKLE},
    {"yaml", "unsafe_load unsafe_load_all", WARN, RULE_UNPICKLE},

    {"os", "system popen", ALWAYS(RULE_SHELL)},
    {"os", "execl execle execlp execlpe execv execve execvp execvpe startfile forkpty",
     ALWAYS(RULE_SUBPROCESS)},
    {"os", "spawnl spawnle spawnlp spawnlpe spawnv spawnve spawnvp spawnvpe posix_spawn "
     "posix_spawnp", ALWAYS(RULE_SUBPROCESS)},
    {"os subprocess pty", "<computed>", BLOCK, RULE_COMPUTED_OS},
    {"subprocess", "run call check_call check_output Popen", ALWAYS(RULE_SUBPROCESS)},
    {"subprocess commands", "getoutput getstatusoutput", ALWAYS(RULE_SHELL)},
    {"pty", "spawn fork", ALWAYS(RULE_SUBPROCESS)},
    {"asyncio asyncio.subprocess", "create_subprocess_shell", ALWAYS(RULE_SHELL)},
    {"asyncio asyncio.subprocess", "create_subprocess_exec", ALWAYS(RULE_SUBPROCESS)},
    {"*", "subprocess_shell", BLOCK, RULE_SHELL},
    {"*", "subprocess_exec", BLOCK, RULE_SUBPROCESS},
    {"_posixsubprocess", "fork_exec", ALWAYS(RULE_SUBPROCESS)},
    {"multiprocessing.util", "spawnv_passfds", ALWAYS(RULE_SUBPROCESS)},
    {"distutils.spawn", "spawn", ALWAYS(RULE_SUBPROCESS)},
    {"pipes", "Template", ALWAYS(RULE_SHELL)},
    {"pydoc", "pipepager tempfilepager pipe_pager tempfile_pager", ALWAYS(RULE_SHELL)},
    {"webbrowser", "open open_new open_new_tab", ALWAYS(RULE_SUBPROCESS)},
    {"pip pip._internal pip._internal.cli.main", "main", ALWAYS(RULE_SUBPROCESS)},
    {"ensurepip", "bootstrap", ALWAYS(RULE_SUBPROCESS)},
    {"pexpect", "spawn spawnu run runu", ALWAYS(RULE_SUBPROCESS)},
    {"psutil", "Popen", ALWAYS(RULE_SUBPROCESS)},
    {"anyio trio", "run_process open_process", ALWAYS(RULE_SUBPROCESS)},
    {"invoke", "run sudo", ALWAYS(RULE_SHELL)},
    {"plumbum.cmd", "<any>", BLOCK, RULE_SUBPROCESS},
    {"sh", "Command bash sh", BLOCK, RULE_SUBPROCESS},
    {"plumbum.local", "__getitem__", ALWAYS(RULE_SUBPROCESS)},
    {"IPython.InteractiveShell", "system getoutput", BLOCK, RULE_SHELL},

    {"builtins importlib", "__import__", IMPORT_TOP, RULE_IMPORT, API_DANGEROUS, "0 name",
     "3 fromlist"},
    {"importlib", "import_module", IMPORT, RULE_IMPORT, API_DANGEROUS, "0 name"},
    {"importlib imp", "reload", ALWAYS(RULE_IMPORT)},
    {"pkgutil", "resolve_name", LOAD, RULE_IMPORT, API_DANGEROUS},
    {"pydoc", "locate safeimport importfile", LOAD, RULE_IMPORT, API_DANGEROUS},
    {"runpy", "run_module run_path", LOAD, RULE_LOAD_FILE, API_DANGEROUS},
    {"importlib.util", "spec_from_file_location module_from_spec LazyLoader",
     LOAD, RULE_LOAD_FILE, API_DANGEROUS},
    {"importlib.machinery", "SourceFileLoader SourcelessFileLoader ExtensionFileLoader",
     LOAD, RULE_LOAD_FILE, API_DANGEROUS},
    {"imp _imp", "load_source load_module load_compiled load_dynamic load_package create_dynamic",
     LOAD, RULE_LOAD_FILE, API_DANGEROUS},
    {"zipimport", "zipimporter", LOAD, RULE_LOAD_FILE, API_DANGEROUS},
    {"*", "exec_module", LOAD, RULE_LOAD_FILE},
    {"importlib.machinery.ModuleSpec", "load_module", LOAD, RULE_LOAD_FILE},
    {"pkgutil", "get_loader find_loader", LOAD, RULE_LOAD_FILE, API_DANGEROUS},

    {"ctypes", "CDLL PyDLL WinDLL OleDLL LibraryLoader CFUNCTYPE PYFUNCTYPE WINFUNCTYPE",
     ALWAYS(RULE_NATIVE)},
    {"ctypes", "memmove memset string_at wstring_at memoryview_at cast", ALWAYS(RULE_NATIVE)},
    {"ctypes.cdll ctypes.pydll ctypes.windll ctypes.oledll ctypes.pythonapi", "<any>",
     ON_READ(RULE_NATIVE)},
    {"_ctypes", "dlopen call_function PyObj_FromPtr", ALWAYS(RULE_NATIVE)},
    {"*", "from_address", BLOCK_UNLESS_OWN, RULE_NATIVE},
    {"cffi cffi.api _cffi_backend", "FFI load_library", ALWAYS(RULE_NATIVE)},
    {"numpy.ctypeslib", "load_library", ALWAYS(RULE_NATIVE)},
    {"sqlite3.Connection", "load_extension", BLOCK, RULE_NATIVE},
};
/* clang-format on */

/* The module is followed too, for a request that waives the import but not what comes of it. */
static const struct value *import(struct analysis *a, const struct library_call *call)
{
    struct known_text name = text_of(call->first);
    checker_depends_on(a->checker, name);
    if (!name.is_whole || !py_spend_on_text(a, name.start.len))
        return NULL;
    py_emit(a, (struct event){EVENT_MODULE,
                              .what = arena_strndup(a->arena, name.start.data, name.start.len)});
    if (call->api->action == IMPORT_TOP && !py_argument(call, call->api->detail))
        for (size_t i = 0; i < name.start.len; i++)
            if (name.start.data[i] == '.')
                name.start.len = i;
    return py_import(a, name.start);
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const enum action action = call->api->action;
    a->sensitive_uses += action == BLOCK_IF_TEXT;
    if (action == BLOCK_IF_TEXT && call->first->kind != VALUE_TEXT &&
        call->second->kind != VALUE_TEXT)
        return NULL;
    if (action == BLOCK_UNLESS_OWN && call->self->kind == VALUE_CLASS) {
        if (!(call->api->traits & API_ATTRIBUTE))
            return NULL;
        /* A method that lists the file's own classes, so that walking down them is harmless. */
        return py_method(a, a->types[VALUE_LIST], py_list_of(a, call->self), py_symbol(a, "copy"));
    }
    py_emit_call(a, call, (struct event){action == WARN ? EVENT_WARN : EVENT_BLOCK});
    if (action == LOAD)
        checker_depends_on(a->checker, py_unknown_text.text);
    if (action == IMPORT || action == IMPORT_TOP)
        return import(a, call);
    bool is_builtins = call->api->rule == RULE_INTERNALS && call->callee->parent == a->root;
    return is_builtins ? &a->root->value : NULL;
}

const struct api_table py_dangerous_apis = {rows, LEN(rows), act};
