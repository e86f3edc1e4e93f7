/* Calls that run or load code, or start other programs. */
#include <string.h>

#include "contract/lint/javascript/apis.h"
#include "core/base/text.h"

struct js_value js_forbid(const struct js_call *call)
{
    checker_block(call->walk->script.checker, js_call_site(call));
    return JS_UNKNOWN;
}

/* Function is passed around as a type, so only a call of it counts. */
static struct js_value check_constructor(const struct js_call *call)
{
    return js_argument(call, 0).kind == VALUE_NOTHING ? JS_UNKNOWN : js_forbid(call);
}

static struct js_value check_computed_global(const struct js_call *call)
{
    struct call_site site = js_call_site(call);
    site.what = "this function";
    checker_warn(call->walk->script.checker, site);
    return JS_UNKNOWN;
}

static struct js_value check_timer(const struct js_call *call)
{
    return js_argument(call, 0).kind == VALUE_TEXT ? js_forbid(call) : JS_UNKNOWN;
}

static struct js_value check_worker(const struct js_call *call)
{
    const struct js_cell *eval = js_own(call->walk, js_argument(call, 1), "eval");
    const char *path = js_path_in(js_argument(call, 0));
    if ((eval && eval->value.kind != VALUE_NOTHING) || starts_with(path, "data:"))
        return js_forbid(call);
    checker_depends_on(call->walk->script.checker, partial_known(path));
    return JS_UNKNOWN;
}

struct js_value js_load(struct js_walk *walk, uint32_t at, const char *what, const char *specifier)
{
    struct script *script = &walk->script;
    walk->effects++;
    specifier = js_path_in(js_text(specifier));
    if (starts_with(specifier, "data:")) {
        script_block(script, JS_RULE_EVAL, at, what);
    } else if (ends_with(specifier, ".node")) {
        script_block(script, JS_RULE_NATIVE, at, what);
    } else if (!partial_is_whole(specifier) && ends_with(specifier, ".json")) { /* which is data */
        script_warn(script, JS_RULE_COMPUTED_IMPORT, at, what);
    } else if (!partial_is_whole(specifier)) {
        script_block(script, JS_RULE_COMPUTED_IMPORT, at, what);
        checker_depends_on(script->checker, partial_known(specifier));
    } else if (strstr(specifier, "://")) {
        partial_request(script, script_site(script, JS_RULE_HTTP, at, what), specifier, "GET");
    } else {
        checker_depends_on(script->checker, partial_known(specifier));
        if (strchr("./#", *specifier))
            return JS_UNKNOWN;
        const char *package = specifier + (starts_with(specifier, "node:") ? strlen("node:") : 0);
        checker_module(script->checker, script_site(script, ANY_RULE, at, package));
        return js_api_named(walk, package);
    }
    return JS_UNKNOWN;
}

static struct js_value check_require(const struct js_call *call)
{
    return js_load(call->walk, call->at, call->callee.api->text, js_text_of(js_argument(call, 0)));
}

static struct js_value make_require(const struct js_call *call)
{
    return js_api_named(call->walk, "require");
}

const struct js_api js_code_apis[] = {
    {NULL, "eval", js_forbid, JS_RULE_EVAL},
    {NULL, "Function", check_constructor, JS_RULE_FUNCTION},
    {NULL, "setTimeout setInterval", check_timer, JS_RULE_EVAL},
    {NULL, "*", check_computed_global, JS_RULE_COMPUTED_GLOBAL},
    {"vm",
     "* compileFunction createScript runInContext runInNewContext runInThisContext Script "
     "SourceTextModule",
     js_forbid, JS_RULE_VM},
    {"vm2", "VM NodeVM VMScript", js_forbid, JS_RULE_VM},
    {"module", "_compile", js_forbid, JS_RULE_VM},
    {"worker_threads", "Worker", check_worker, JS_RULE_VM},

    /* Other programs. */
    {"child_process", "* exec execFile fork spawn ChildProcess", js_forbid, JS_RULE_CHILD_PROCESS},
    {NULL, "child_process cross-spawn execa", js_forbid, JS_RULE_CHILD_PROCESS},
    {"execa", "$ command execa execaCommand execaNode sync", js_forbid, JS_RULE_CHILD_PROCESS},
    {"cross-spawn", "spawn sync", js_forbid, JS_RULE_CHILD_PROCESS},
    {"shelljs", "exec cmd", js_forbid, JS_RULE_CHILD_PROCESS},
    {"zx", "$", js_forbid, JS_RULE_CHILD_PROCESS},
    {"node-pty", "spawn", js_forbid, JS_RULE_CHILD_PROCESS},
    {"process", "execve", js_forbid, JS_RULE_CHILD_PROCESS},

    /* Modules and native code. */
    {NULL, "require import", check_require, JS_RULE_COMPUTED_IMPORT},
    {"module", "createRequire", make_require},
    {"process", "binding _linkedBinding dlopen", js_forbid, JS_RULE_NATIVE},
    {"ffi-napi", "Library DynamicLibrary ForeignFunction", js_forbid, JS_RULE_NATIVE},
    {"koffi", "load", js_forbid, JS_RULE_NATIVE},
    {0},
};
