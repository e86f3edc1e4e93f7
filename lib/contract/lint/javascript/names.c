/* Globals and modules, which are known by their dotted names. */
#include <string.h>

#include "contract/lint/javascript/apis.h"
#include "core/base/text.h"

enum { API_NAME_MAX = 80 };

struct call_site js_site(struct js_walk *walk, enum js_rule rule, uint32_t at, const char *what)
{
    return script_site(&walk->script, &js_rules[rule], at, what);
}

const struct js_api *js_api_of(struct js_value value)
{
    return value.kind == VALUE_API ? value.api->api : NULL;
}

struct call_site js_call_site(const struct js_call *call)
{
    call->walk->effects++;
    return js_site(call->walk, js_api_of(call->callee)->rule, call->at, call->callee.api->text);
}

const char *js_callee_member(const struct js_call *call)
{
    const char *dot = strrchr(call->callee.api->text, '.');
    return dot ? dot + 1 : call->callee.api->text;
}

struct js_value js_api_named(struct js_walk *walk, const char *name)
{
    if (strnlen(name, API_NAME_MAX) == API_NAME_MAX)
        return JS_UNKNOWN;
    size_t count = walk->apis.by_text.count;
    struct symbol *api = symbol_intern(&walk->apis, bytes_of(js_usual_name(name)));
    if (walk->apis.by_text.count != count)
        api->api = js_find_api(api->text);
    return (struct js_value){VALUE_API, .api = api};
}

struct js_value js_global(struct js_walk *walk, const char *name)
{
    struct script *script = &walk->script;
    if (strcmp(name, "undefined") == 0)
        return JS_UNDEFINED;
    if (strcmp(name, "__filename") == 0 || strcmp(name, "import.meta.filename") == 0)
        return js_text(walk->path);
    if (strcmp(name, "__dirname") == 0 || strcmp(name, "import.meta.dirname") == 0)
        return js_text(sketch_dirname(script, walk->path));
    if (strcmp(name, "import.meta.url") == 0)
        return js_text(sketch_add(script, "file://", walk->path));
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

static struct js_value load_package(struct js_walk *walk, uint32_t at, const char *name)
{
    name += starts_with(name, "node:") ? strlen("node:") : 0;
    checker_module(walk->script.checker, script_site(&walk->script, NULL, at, name));
    return js_api_named(walk, name);
}

static void load_computed(struct js_walk *walk, struct call_site site, const char *specifier)
{
    if (ends_with(specifier, ".json")) { /* which is data */
        checker_warn(walk->script.checker, site);
        return;
    }
    checker_block(walk->script.checker, site);
    checker_depends_on(walk->script.checker, sketch_known(specifier));
}

struct js_value js_load(struct js_walk *walk, uint32_t at, const char *what, const char *specifier)
{
    struct checker *checker = walk->script.checker;
    walk->effects++;
    specifier += starts_with(specifier, "file://") ? strlen("file://") : 0;
    if (starts_with(specifier, "data:")) {
        checker_block(checker, js_site(walk, JS_RULE_EVAL, at, what));
    } else if (ends_with(specifier, ".node")) {
        checker_block(checker, js_site(walk, JS_RULE_NATIVE, at, what));
    } else if (!sketch_is_whole(specifier)) {
        load_computed(walk, js_site(walk, JS_RULE_COMPUTED_IMPORT, at, what), specifier);
    } else if (strstr(specifier, "://")) {
        sketch_request(&walk->script, js_site(walk, JS_RULE_HTTP, at, what), specifier, "GET");
    } else {
        checker_depends_on(checker, sketch_known(specifier));
        if (!strchr("./#", *specifier))
            return load_package(walk, at, specifier);
    }
    return JS_UNKNOWN;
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
    if (checker_forbids_calls(walk->script.checker))
        checker_call(walk->script.checker,
                     script_site(&walk->script, NULL, call->at, call->callee.api->text));
    /* Reflect.apply can be made to apply itself. */
    if (walk->depth > 8 * JS_DEPTH_MAX) {
        checker_block(walk->script.checker,
                      js_site(walk, JS_RULE_TOO_COMPLEX, call->at, "nesting this deep"));
        return JS_UNKNOWN;
    }
    walk->depth++;
    struct js_value result = api ? api->check(call) : JS_UNKNOWN;
    if (result.kind == VALUE_UNKNOWN)
        js_hand_over(call);
    walk->depth--;
    return result;
}
