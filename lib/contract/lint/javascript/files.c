/* Calls that write files, and those that build paths. */
#include <string.h>

#include "contract/lint/javascript/apis.h"
#include "core/base/text.h"

static const char *dir_of(struct js_walk *walk)
{
    return js_text_of(js_read(walk, &walk->dir));
}

const char *js_path_in(struct js_value value)
{
    const char *text = js_text_of(value);
    return starts_with(text, "file://") ? text + strlen("file://") : text;
}

static void check_path(const struct js_call *call, struct js_value path)
{
    bool is_descriptor =
        path.kind == VALUE_NUMBER || (path.kind == VALUE_API && ends_with(path.api->text, ".fd"));
    struct call_site site = js_call_site(call);
    if (!is_descriptor)
        partial_write(&call->walk->script, site, dir_of(call->walk), js_path_in(path));
}

static struct js_value check_write(const struct js_call *call)
{
    check_path(call, js_argument(call, js_api_of(call->callee)->argument));
    return JS_UNKNOWN;
}

/* With options it may be recursive, as those of fs-extra always are. */
static struct js_value check_mkdir(const struct js_call *call)
{
    const char *path =
        partial_resolve(&call->walk->script, dir_of(call->walk), js_path_in(js_argument(call, 0)));
    const bool is_plain = is_listed("mkdir mkdirSync", bytes_of(js_callee_member(call))) &&
                          js_argument(call, 1).kind != VALUE_OBJECT;
    return is_plain || !path_is_system_directory(partial_known(path)) ? check_write(call)
                                                                      : JS_UNKNOWN;
}

static struct js_value check_rename(const struct js_call *call)
{
    check_path(call, js_argument(call, 0));
    check_path(call, js_argument(call, 1));
    return JS_UNKNOWN;
}

/* With flags that are not known, nothing is sure of a write. */
static struct js_value check_open(const struct js_call *call)
{
    struct js_value flags = js_argument(call, 1);
    bool is_constant = flags.kind == VALUE_API && strstr(flags.api->text, ".O_");
    call->walk->effects++;
    if (is_constant ? !ends_with(flags.api->text, "O_RDONLY") : !!strpbrk(js_text_of(flags), "wa+"))
        check_path(call, js_argument(call, 0));
    else if (flags.kind == VALUE_UNKNOWN)
        check_path(call, JS_UNKNOWN);
    js_escape_arguments(call);
    return (struct js_value){VALUE_NUMBER, .text = HOLE};
}

static struct js_value check_mkdtemp(const struct js_call *call)
{
    struct js_value path = js_add(call->walk, js_argument(call, 0), js_text("XXXXXX"));
    check_path(call, path);
    js_escape_arguments(call);
    return path;
}

static struct js_value join_path(const struct js_call *call)
{
    struct script *script = &call->walk->script;
    const char *path = "";
    for (size_t i = 0, count = js_element_count(call->arguments); i < count; i++) {
        if (*path && !ends_with(path, "/"))
            path = partial_add(script, path, "/");
        path = partial_add(script, path, js_text_of(js_argument(call, i)));
    }
    return js_text(path);
}

/* Like a part that is joined, an unknown one is taken to stay beneath those before it. */
static struct js_value resolve_path(const struct js_call *call)
{
    struct script *script = &call->walk->script;
    const char *path = dir_of(call->walk);
    for (size_t i = 0, count = js_element_count(call->arguments); i < count; i++) {
        const char *part = js_text_of(js_argument(call, i));
        path = partial_resolve(script, path, i > 0 && *part == *HOLE ? "./" HOLE : part);
    }
    return js_text(path);
}

static struct js_value path_part(const struct js_call *call)
{
    const char *path = js_text_of(js_argument(call, 0));
    if (strcmp(js_callee_member(call), "dirname") == 0)
        return js_text(partial_dirname(&call->walk->script, path));
    return js_element_count(call->arguments) == 1
               ? js_text(partial_basename(&call->walk->script, path))
               : JS_UNKNOWN;
}

static struct js_value path_of_url(const struct js_call *call)
{
    return js_text(js_path_in(js_argument(call, 0)));
}

static struct js_value known_dir(const struct js_call *call)
{
    if (strcmp(js_callee_member(call), "cwd") == 0)
        return js_text(dir_of(call->walk));
    return js_text(strcmp(js_callee_member(call), "tmpdir") == 0 ? "/tmp" : JAIL_HOME);
}

static struct js_value change_dir(const struct js_call *call)
{
    call->walk->effects++;
    js_write(call->walk, &call->walk->dir, resolve_path(call));
    return JS_UNKNOWN;
}

const struct js_api js_file_apis[] = {
    {"fs",
     "appendFile chmod chown createWriteStream lchown lutimes truncate utimes writeFile "
     "ensureFile outputFile outputJson writeJSON writeJson",
     check_write, JS_RULE_WRITE},
    {"fs", "mkdir ensureDir mkdirp mkdirs", check_mkdir, JS_RULE_WRITE},
    {"fs", "copy copyFile cp link symlink", check_write, JS_RULE_WRITE, .argument = 1},
    {"fs", "emptyDir remove rm rmdir unlink", check_write, JS_RULE_REMOVE},
    {"fs", "move rename", check_rename, JS_RULE_REMOVE},
    {"fs", "open", check_open, JS_RULE_WRITE},
    {"fs", "mkdtemp", check_mkdtemp, JS_RULE_WRITE},
    {NULL, "rimraf", check_write, JS_RULE_REMOVE},
    {"rimraf", "rimraf sync", check_write, JS_RULE_REMOVE},
    {"path", "join", join_path},
    {"path", "resolve", resolve_path},
    {"path", "dirname basename", path_part},
    {"url", "fileURLToPath", path_of_url},
    {"url", "pathToFileURL", resolve_path},
    {"os", "tmpdir homedir", known_dir},
    {"process", "cwd", known_dir},
    {"process", "chdir", change_dir},
    {0},
};
