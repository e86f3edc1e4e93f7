/* Calls that write files, and those that build paths. */
#include <string.h>

#include "contract/lint/javascript/apis.h"
#include "core/base/text.h"

static const char *dir_of(struct js_walk *walk)
{
    return js_text_of(js_read(walk, &walk->dir));
}

static const char *path_in(struct js_value value)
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
        sketch_write(&call->walk->script, site, dir_of(call->walk), path_in(path));
}

struct js_value js_check_write(const struct js_call *call)
{
    check_path(call, js_argument(call, js_api_of(call->callee)->argument));
    return JS_UNKNOWN;
}

/* With options it may be recursive, as those of fs-extra always are. */
struct js_value js_check_mkdir(const struct js_call *call)
{
    const char *path =
        sketch_resolve(&call->walk->script, dir_of(call->walk), path_in(js_argument(call, 0)));
    const bool is_plain = is_listed("mkdir mkdirSync", bytes_of(js_callee_member(call))) &&
                          js_argument(call, 1).kind != VALUE_OBJECT;
    return is_plain || !path_is_system_directory(sketch_known(path)) ? js_check_write(call)
                                                                     : JS_UNKNOWN;
}

struct js_value js_check_rename(const struct js_call *call)
{
    check_path(call, js_argument(call, 0));
    check_path(call, js_argument(call, 1));
    return JS_UNKNOWN;
}

/* With flags that are not known, nothing is sure of a write. */
struct js_value js_check_open(const struct js_call *call)
{
    struct js_value flags = js_argument(call, 1);
    bool is_constant = flags.kind == VALUE_API && strstr(flags.api->text, ".O_");
    call->walk->effects++;
    if (is_constant ? !ends_with(flags.api->text, "O_RDONLY") : !!strpbrk(js_text_of(flags), "wa+"))
        check_path(call, js_argument(call, 0));
    else if (flags.kind == VALUE_UNKNOWN)
        check_path(call, JS_UNKNOWN);
    js_hand_over(call);
    return (struct js_value){VALUE_NUMBER, .text = HOLE};
}

struct js_value js_check_mkdtemp(const struct js_call *call)
{
    struct js_value path = js_add(call->walk, js_argument(call, 0), js_text("XXXXXX"));
    check_path(call, path);
    js_hand_over(call);
    return path;
}

struct js_value js_path_join(const struct js_call *call)
{
    struct script *script = &call->walk->script;
    const char *path = "";
    for (size_t i = 0, count = js_element_count(call->arguments); i < count; i++) {
        if (*path && !ends_with(path, "/"))
            path = sketch_add(script, path, "/");
        path = sketch_add(script, path, js_text_of(js_argument(call, i)));
    }
    return js_text(path);
}

/* Like a part that is joined, an unknown one is taken to stay beneath those before it. */
struct js_value js_path_resolve(const struct js_call *call)
{
    struct script *script = &call->walk->script;
    const char *path = dir_of(call->walk);
    for (size_t i = 0, count = js_element_count(call->arguments); i < count; i++) {
        const char *part = js_text_of(js_argument(call, i));
        path = sketch_resolve(script, path, i > 0 && *part == *HOLE ? "./" HOLE : part);
    }
    return js_text(path);
}

struct js_value js_path_part(const struct js_call *call)
{
    const char *path = js_text_of(js_argument(call, 0));
    if (strcmp(js_callee_member(call), "dirname") == 0)
        return js_text(sketch_dirname(&call->walk->script, path));
    return js_element_count(call->arguments) == 1
               ? js_text(sketch_basename(&call->walk->script, path))
               : JS_UNKNOWN;
}

struct js_value js_path_of_url(const struct js_call *call)
{
    return js_text(path_in(js_argument(call, 0)));
}

struct js_value js_known_dir(const struct js_call *call)
{
    if (strcmp(js_callee_member(call), "cwd") == 0)
        return js_text(dir_of(call->walk));
    return js_text(strcmp(js_callee_member(call), "tmpdir") == 0 ? "/tmp" : JAIL_HOME);
}

struct js_value js_change_dir(const struct js_call *call)
{
    call->walk->effects++;
    js_write(call->walk, &call->walk->dir, js_path_resolve(call));
    return JS_UNKNOWN;
}
