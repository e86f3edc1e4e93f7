#include "contract/lint/javascript/apis.h"

#include <string.h>

#include "core/base/text.h"

#define HTTP_VERBS "get head post put patch delete del options request stream"

static const struct js_api apis[] = {
    /* Code. */
    {"", "eval", js_forbid, JS_RULE_EVAL},
    {"", "Function", js_check_constructor, JS_RULE_FUNCTION},
    {"", "setTimeout setInterval", js_check_timer, JS_RULE_EVAL},
    {"", "*", js_check_computed_global, JS_RULE_COMPUTED_GLOBAL},
    {"vm",
     "* compileFunction createScript runInContext runInNewContext runInThisContext Script "
     "SourceTextModule",
     js_forbid, JS_RULE_VM},
    {"vm2", "VM NodeVM VMScript", js_forbid, JS_RULE_VM},
    {"module", "_compile", js_forbid, JS_RULE_VM},
    {"worker_threads", "Worker", js_check_worker, JS_RULE_VM},

    /* Other programs. */
    {"child_process", "* exec execFile fork spawn ChildProcess", js_forbid, JS_RULE_CHILD_PROCESS},
    {"", "child_process cross-spawn execa", js_forbid, JS_RULE_CHILD_PROCESS},
    {"execa", "$ command execa execaCommand execaNode sync", js_forbid, JS_RULE_CHILD_PROCESS},
    {"cross-spawn", "spawn sync", js_forbid, JS_RULE_CHILD_PROCESS},
    {"shelljs", "exec cmd", js_forbid, JS_RULE_CHILD_PROCESS},
    {"zx", "$", js_forbid, JS_RULE_CHILD_PROCESS},
    {"node-pty", "spawn", js_forbid, JS_RULE_CHILD_PROCESS},
    {"process", "execve", js_forbid, JS_RULE_CHILD_PROCESS},

    /* Modules and native code. */
    {"", "require import", js_check_require, JS_RULE_COMPUTED_IMPORT},
    {"module", "createRequire", js_make_require},
    {"process", "binding _linkedBinding dlopen", js_forbid, JS_RULE_NATIVE},
    {"ffi-napi", "Library DynamicLibrary ForeignFunction", js_forbid, JS_RULE_NATIVE},
    {"koffi", "load", js_forbid, JS_RULE_NATIVE},

    /* Files. */
    {"fs",
     "appendFile chmod chown createWriteStream lchown lutimes truncate utimes writeFile "
     "ensureFile outputFile outputJson writeJSON writeJson",
     js_check_write, JS_RULE_WRITE},
    {"fs", "mkdir ensureDir mkdirp mkdirs", js_check_mkdir, JS_RULE_WRITE},
    {"fs", "copy copyFile cp link symlink", js_check_write, JS_RULE_WRITE, .argument = 1},
    {"fs", "emptyDir remove rm rmdir unlink", js_check_write, JS_RULE_REMOVE},
    {"fs", "move rename", js_check_rename, JS_RULE_REMOVE},
    {"fs", "open", js_check_open, JS_RULE_WRITE},
    {"fs", "mkdtemp", js_check_mkdtemp, JS_RULE_WRITE},
    {"", "rimraf", js_check_write, JS_RULE_REMOVE},
    {"rimraf", "rimraf sync", js_check_write, JS_RULE_REMOVE},

    /* The network. */
    {"", "fetch axios got ky request superagent", js_check_fetch, JS_RULE_HTTP},
    {"", "WebSocket EventSource", js_check_fetch, JS_RULE_HTTP},
    {"axios", HTTP_VERBS, js_check_fetch, JS_RULE_HTTP},
    {"got", HTTP_VERBS, js_check_fetch, JS_RULE_HTTP},
    {"ky", HTTP_VERBS, js_check_fetch, JS_RULE_HTTP},
    {"request", HTTP_VERBS, js_check_fetch, JS_RULE_HTTP},
    {"superagent", HTTP_VERBS, js_check_fetch, JS_RULE_HTTP},
    {"undici", "request stream", js_check_fetch, JS_RULE_HTTP},
    {"axios", "create", js_make_client},
    {"http", "get request", js_check_http, JS_RULE_HTTP},
    {"https", "get request", js_check_http, JS_RULE_HTTP},
    {"http2", "connect", js_check_http, JS_RULE_HTTP},
    {"net", "connect createConnection", js_check_connect, JS_RULE_CONNECT},
    {"tls", "connect", js_check_connect, JS_RULE_CONNECT},
    {"net", "Socket", js_make_socket},
    {"net.Socket", "connect", js_check_connect, JS_RULE_CONNECT},
    {"dgram", "createSocket", js_make_socket},
    {"dgram.createSocket", "connect", js_check_connect, JS_RULE_CONNECT},
    {"dgram.createSocket", "send", js_check_datagram, JS_RULE_CONNECT},
    {"dns", "lookup resolve resolve4 resolve6 resolveAny resolveMx resolveTxt", js_check_lookup,
     JS_RULE_CONNECT},

    /* What carries a value along. */
    {"path", "join", js_path_join},
    {"path", "resolve", js_path_resolve},
    {"path", "dirname basename", js_path_part},
    {"path", "normalize", js_first_argument},
    {"fs", "realpath", js_first_argument},
    {"require", "resolve", js_first_argument},
    {"url", "fileURLToPath", js_path_of_url},
    {"url", "pathToFileURL", js_path_resolve},
    {"os", "tmpdir homedir", js_known_dir},
    {"process", "cwd", js_known_dir},
    {"process", "chdir", js_change_dir},
    {"", "URL", js_make_url},
    {"url", "parse", js_first_argument},
    {"", "Request", js_make_request},
    {"", "String encodeURI", js_first_argument},
    {"String", "raw", js_first_argument},
    {"util", "promisify", js_first_argument},
    {"Object", "freeze", js_first_argument},
    {"Object", "values", js_object_values},
    {"Object", "assign", js_object_assign},
    {"Object", "getPrototypeOf", js_prototype_of},
    {"Reflect", "get", js_reflect_get},
    {"Reflect", "apply construct", js_reflect_apply},
};

static const struct pair aliases[] = {
    {"cross-fetch", "fetch"},
    {"dns.promises", "dns"},
    {"dns/promises", "dns"},
    {"ffi", "ffi-napi"},
    {"fs-extra", "fs"},
    {"fs.promises", "fs"},
    {"fs/promises", "fs"},
    {"global", "globalThis"},
    {"graceful-fs", "fs"},
    {"isomorphic-fetch", "fetch"},
    {"module.Module", "module"},
    {"module._load", "require"},
    {"module.require", "require"},
    {"node-fetch", "fetch"},
    {"path.posix", "path"},
    {"path/posix", "path"},
    {"process.getBuiltinModule", "require"},
    {"process.mainModule", "module"},
    {"require.main", "module"},
    {"undici.fetch", "fetch"},
    {"url.URL", "URL"},
    {"window", "globalThis"},
    {"ws", "WebSocket"},
    {"WebSocket.WebSocket", "WebSocket"},
};

const char *js_usual_name(const char *name)
{
    for (size_t i = 0; i < LEN(aliases); i++)
        if (*name == *aliases[i].name && strcmp(name, aliases[i].name) == 0)
            return aliases[i].value;
    return name;
}

const struct js_api *js_find_api(const char *name)
{
    const char *dot = strrchr(name, '.');
    size_t owner_len = dot ? (size_t)(dot - name) : 0;
    struct bytes member = bytes_of(dot ? dot + 1 : name);
    if (dot && ends_with(name, "Sync"))
        member.len -= strlen("Sync");
    for (size_t i = 0; i < LEN(apis); i++) {
        const char *owner = apis[i].owner;
        if (*owner == (dot ? *name : '\0') && strncmp(owner, name, owner_len) == 0 &&
            !owner[owner_len] && is_listed(apis[i].members, member))
            return &apis[i];
    }
    return NULL;
}
