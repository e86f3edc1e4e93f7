/* Globals and modules, which are known by their dotted names. */
#include "contract/lint/javascript/apis.h"

#include <string.h>

#include "core/base/text.h"

static struct js_value first_argument(const struct js_call *call)
{
    return js_argument(call, 0);
}

/* The prototype of a function has the function's constructor, which is all that is asked of it. */
static struct js_value prototype_of(const struct js_call *call)
{
    struct js_value value = js_argument(call, 0);
    return value.kind == VALUE_FUNCTION ? value : JS_UNKNOWN;
}

static struct js_value object_values(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    struct js_value source = js_argument(call, 0);
    if (source.kind != VALUE_OBJECT ||
        !script_spend(&walk->script, source.object->count * sizeof(struct js_property)))
        return JS_UNKNOWN;
    struct js_value values = js_new_array(walk);
    for (const struct js_property *each = source.object->first; each; each = each->next)
        js_push(walk, values, js_read(walk, &each->cell));
    values.object->is_open = source.object->is_open;
    return values;
}

static struct js_value object_assign(const struct js_call *call)
{
    struct js_value target = js_argument(call, 0);
    for (size_t i = 1; i < js_element_count(call->arguments); i++)
        js_spread(call->walk, target, js_argument(call, i), 0);
    return target;
}

static struct js_value reflect_get(const struct js_call *call)
{
    return js_get(call->walk, js_argument(call, 0), js_key(call->walk, js_argument(call, 1)));
}

static struct js_value reflect_apply(const struct js_call *call)
{
    bool is_new = strcmp(js_callee_member(call), "construct") == 0;
    if (!script_spend(&call->walk->script, NODE_COST))
        return JS_UNKNOWN;
    return js_call((struct js_call){call->walk, call->at, js_argument(call, 0), JS_UNKNOWN,
                                    js_argument(call, is_new ? 1 : 2), is_new});
}

/* These are no finding, but pass a value along. */
static const struct js_api builtin_apis[] = {
    {"path", "normalize", first_argument},         {"fs", "realpath", first_argument},
    {"require", "resolve", first_argument},        {"url", "parse", first_argument},
    {NULL, "String encodeURI", first_argument},    {"String", "raw", first_argument},
    {"util", "promisify", first_argument},         {"Object", "freeze", first_argument},
    {"Object", "values", object_values},           {"Object", "assign", object_assign},
    {"Object", "getPrototypeOf", prototype_of},    {"Reflect", "get", reflect_get},
    {"Reflect", "apply construct", reflect_apply}, {0},
};

enum { API_NAME_MAX = 80 };

/* The name that the tables use, and the others that mean the same. */
static const struct pair aliases[] = {
    {"dns", "dns.promises dns/promises"},
    {"fetch", "cross-fetch isomorphic-fetch node-fetch undici.fetch"},
    {"ffi-napi", "ffi"},
    {"fs", "fs-extra fs.promises fs/promises graceful-fs"},
    {"globalThis", "global window"},
    {"module", "module.Module process.mainModule require.main"},
    {"path", "path.posix path/posix"},
    {"require", "module._load module.require process.getBuiltinModule"},
    {"URL", "url.URL"},
    {"WebSocket", "ws WebSocket.WebSocket"},
};

const struct js_api *js_api_of(struct js_value value)
{
    return value.kind == VALUE_API ? value.api->api : NULL;
}

struct call_site js_call_site(const struct js_call *call)
{
    call->walk->effects++;
    return script_site(&call->walk->script, js_api_of(call->callee)->rule, call->at,
                       call->callee.api->text);
}

const char *js_callee_member(const struct js_call *call)
{
    const char *dot = strrchr(call->callee.api->text, '.');
    return dot ? dot + 1 : call->callee.api->text;
}

static const struct js_api *find_api(const char *name)
{
    static const struct js_api *const tables[] = {builtin_apis, js_code_apis, js_file_apis,
                                                  js_network_apis};
    const char *dot = strrchr(name, '.');
    const struct bytes owner = {name, dot ? (size_t)(dot - name) : 0};
    struct bytes member = bytes_of(dot ? dot + 1 : name);
    if (dot && ends_with(name, "Sync"))
        member.len -= strlen("Sync");
    for (size_t i = 0; i < LEN(tables); i++)
        for (const struct js_api *api = tables[i]; api->members; api++)
            if ((dot ? is_listed(api->owners, owner) : !api->owners) &&
                is_listed(api->members, member))
                return api;
    return NULL;
}

struct js_value js_api_named(struct js_walk *walk, const char *name)
{
    if (strnlen(name, API_NAME_MAX) == API_NAME_MAX)
        return JS_UNKNOWN;
    struct symbol *symbol = symbol_find(&walk->apis, bytes_of(name));
    for (size_t i = 0; !symbol && i < LEN(aliases); i++)
        if (is_listed(aliases[i].value, bytes_of(name)))
            return js_api_named(walk, aliases[i].name);
    if (!symbol) {
        symbol = symbol_intern(&walk->apis, bytes_of(name));
        symbol->api = find_api(name);
    }
    return (struct js_value){VALUE_API, .api = symbol};
}

struct js_value js_global(struct js_walk *walk, const char *name)
{
    struct script *script = &walk->script;
    if (strcmp(name, "undefined") == 0)
        return JS_UNDEFINED;
    if (strcmp(name, "__filename") == 0 || strcmp(name, "import.meta.filename") == 0)
        return js_text(walk->path);
    if (strcmp(name, "__dirname") == 0 || strcmp(name, "import.meta.dirname") == 0)
        return js_text(partial_dirname(script, walk->path));
    if (strcmp(name, "import.meta.url") == 0)
        return js_text(partial_add(script, "file://", walk->path));
    if (strcmp(name, "process.env.HOME") == 0)
        return js_text(JAIL_HOME);
    if (strcmp(name, "path.sep") == 0)
        return js_text("/");
    return js_api_named(walk, name);
}

struct js_value js_api_member(struct js_walk *walk, struct js_value owner, const char *name)
{
    if (strcmp(name, "default") == 0)
        return owner;
    if (strcmp(owner.api->text, "globalThis") == 0)
        return js_global(walk, name);
    if (strnlen(name, API_NAME_MAX) == API_NAME_MAX)
        return JS_UNKNOWN;
    char dotted[2 * API_NAME_MAX];
    stpcpy(stpcpy(stpcpy(dotted, owner.api->text), "."), name);
    struct js_value member = js_global(walk, dotted);
    if (member.kind == VALUE_API)
        member.object = owner.object;
    return member;
}

void js_check_escape(struct js_walk *walk, uint32_t at, struct js_value value)
{
    const struct js_api *api = js_api_of(value);
    if (api && api->check == js_forbid)
        js_forbid(&(struct js_call){walk, at, value});
}

struct js_value js_call_api(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    const struct js_api *api = js_api_of(call->callee);
    script_call(&walk->script, call->at, call->callee.api->text);
    /* Reflect.apply can be made to apply itself. */
    if (walk->depth > 8 * JS_DEPTH_MAX) {
        script_block(&walk->script, JS_RULE_TOO_COMPLEX, call->at, "nesting this deep");
        return JS_UNKNOWN;
    }
    walk->depth++;
    struct js_value result = api ? api->check(call) : JS_UNKNOWN;
    if (result.kind == VALUE_UNKNOWN)
        js_escape_arguments(call);
    walk->depth--;
    return result;
}
