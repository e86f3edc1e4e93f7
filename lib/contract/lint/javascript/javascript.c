/* The front end for JavaScript as Node runs it, CommonJS and ES modules alike. */
#include "contract/lint/javascript/walk.h"

static void walk_file(struct js_walk *walk, const char *path)
{
    struct script *script = &walk->script;
    struct syntax_error error;
    struct js_node *program = js_parse(script, &error);
    if (error.what)
        script_block(script, error.rule, error.at, error.what);
    js_resolve(script, program);
    walk->path = partial_in_workspace(script, path);
    symbols_init(&walk->apis, &script->arena, 32);
    walk->queue_end = &walk->queue;
    js_initialize(walk, &walk->dir, js_text(JAIL_WORKSPACE));
    js_evaluate(walk, program);
    js_walk_uncalled(walk);
}

static void check_javascript(struct checker *checker, const char *path, struct bytes source)
{
    struct js_walk walk = {.script = {checker, LINT_JAVASCRIPT, js_rules, JS_RULE_UNFOLLOWED}};
    if (script_load(&walk.script, source, HOLE))
        walk_file(&walk, path);
    else
        script_block(&walk.script, JS_RULE_TOO_COMPLEX, 0, "a file this long");
    arena_free(&walk.script.arena);
}

const struct front_end javascript_front_end = {{js_rules, JS_RULE_COUNT}, check_javascript};
