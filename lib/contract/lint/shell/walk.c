/* Compound commands and functions. A function is walked at each call, with that call's arguments,
 * and the body of a for loop once for each word. */
#include "contract/lint/shell/walk.h"

#include <string.h>

struct sh_queued {
    struct sh_queued *next;
    struct sh_node *function;
};

static void walk_each(struct shell *shell, struct sh_node *commands)
{
    for (; commands; commands = commands->next)
        sh_walk(shell, commands);
}

/* Whether two outputs follow or exclude each other, what they begin with in common holds. */
void sh_print(struct shell *shell, const char *text)
{
    if (shell->output && *text)
        shell->output = *shell->output ? partial_merge(&shell->script, shell->output, text) : text;
}

const char *sh_capture(struct shell *shell, struct sh_node *commands)
{
    const char *outer = shell->output;
    struct sh_subshell subshell = sh_enter_subshell(shell);
    shell->output = "";
    sh_walk(shell, commands);
    const char *output = shell->output;
    shell->output = outer;
    sh_leave_subshell(shell, subshell);
    return output;
}

static void walk_pipeline(struct shell *shell, struct sh_node *command)
{
    struct sh_input outer = shell->input;
    for (; command; command = command->next)
        shell->input = (struct sh_input){INPUT_PIPE, {sh_capture(shell, command), command->at}};
    sh_print(shell, shell->input.text.text);
    shell->input = outer;
}

static void walk_redirected(struct shell *shell, struct sh_node *command)
{
    struct sh_input outer = shell->input;
    for (const struct sh_node *node = command->next; node; node = node->next)
        sh_redirect(shell, node);
    sh_print(shell, HOLE);
    sh_walk(shell, command);
    shell->input = outer;
}

static void walk_for(struct shell *shell, const struct sh_node *loop)
{
    AUTO_BUF struct buf fields = {0};
    struct sh_words words = sh_expand_array(shell, loop->child, &fields);
    sh_set(shell, loop->text, words.count > 0 ? words.items[0].text : HOLE);
    sh_walk(shell, loop->child->next);
    shell->script.repeats++;
    for (size_t i = 1; i < words.count && script_spend(&shell->script, NODE_COST); i++) {
        sh_set(shell, loop->text, words.items[i].text);
        sh_walk(shell, loop->child->next);
    }
    shell->script.repeats--;
    sh_set(shell, loop->text, HOLE);
}

static void enqueue(struct shell *shell, struct sh_node *function)
{
    if (function->is_queued)
        return;
    struct sh_queued *queued = ARENA_NEW(&shell->script.arena, struct sh_queued);
    *queued = (struct sh_queued){shell->functions, function};
    shell->functions = queued;
    function->is_queued = true;
}

static void define_function(struct shell *shell, struct sh_node *function)
{
    struct sh_name *name = sh_name(shell, bytes_of(function->text));
    name->function = function;
    name->defined_in = shell->script.branch;
    enqueue(shell, function);
}

void sh_call_function(struct shell *shell, struct sh_node *function, const char *arguments)
{
    bool is_repeat = function->is_walked;
    if (!script_can_enter(&shell->script, shell->depth > SHELL_DEPTH_MAX, is_repeat) ||
        function->is_running) {
        sh_print(shell, HOLE);
        return;
    }
    const struct sh_saved *locals = shell->locals;
    sh_make_local(shell, "@");
    sh_set(shell, "@", arguments);
    function->is_walked = function->is_running = true;
    shell->script.repeats += is_repeat;
    sh_walk(shell, function->child);
    shell->script.repeats -= is_repeat;
    function->is_running = false;
    sh_drop_locals(shell, locals);
}

void sh_walk_uncalled(struct shell *shell)
{
    while (shell->functions) {
        struct sh_node *function = shell->functions->function;
        shell->functions = shell->functions->next;
        if (function->is_walked)
            continue;
        struct sh_subshell subshell = sh_enter_subshell(shell);
        sh_set(shell, "PWD", JAIL_WORKSPACE);
        sh_call_function(shell, function, HOLE);
        sh_leave_subshell(shell, subshell);
    }
}

static void walk_subshell(struct shell *shell, struct sh_node *commands)
{
    struct sh_subshell subshell = sh_enter_subshell(shell);
    walk_each(shell, commands);
    sh_leave_subshell(shell, subshell);
}

void sh_walk(struct shell *shell, struct sh_node *command)
{
    shell->script.at = command->at;
    script_spend_if_repeating(&shell->script, NODE_COST + strlen(command->text));
    shell->depth++;
    switch (command->kind) {
    case SH_SIMPLE:
        sh_walk_simple(shell, command);
        break;
    case SH_SEQUENCE:
        walk_each(shell, command->child);
        break;
    case SH_BRANCH:
        branch_enter(&shell->script);
        walk_each(shell, command->child);
        branch_leave(&shell->script);
        break;
    case SH_SUBSHELL:
        walk_subshell(shell, command->child);
        break;
    case SH_PIPELINE:
        walk_pipeline(shell, command->child);
        break;
    case SH_REDIRECTED:
        walk_redirected(shell, command->child);
        break;
    case SH_FOR:
        walk_for(shell, command);
        break;
    case SH_FUNCTION:
        define_function(shell, command);
        break;
    default: /* a test, arithmetic or a pattern */
        sh_expand(shell, command);
    }
    shell->depth--;
}

static void report_error(struct shell *shell, struct syntax_error error, bool is_reached)
{
    if (error.what && (is_reached || error.rule == SHELL_TOO_COMPLEX))
        script_block(&shell->script, error.rule, error.at, error.what);
    else if (error.what)
        script_warn(&shell->script, error.rule, error.at, error.what);
}

/* Bash reads no further than it runs: data may follow an exit, and inner code may never run. */
void sh_walk_source(struct shell *shell, struct sh_source source)
{
    struct syntax_error error;
    sh_walk(shell, sh_parse(&shell->script, source, &error));
    report_error(shell, error, source.depth == 0 && !shell->has_ended);
}

void sh_defer_source(struct shell *shell, struct sh_source source)
{
    struct syntax_error error;
    struct sh_node *function = ARENA_NEW(&shell->script.arena, struct sh_node);
    *function = (struct sh_node){SH_FUNCTION, .child = sh_parse(&shell->script, source, &error)};
    enqueue(shell, function);
    report_error(shell, error, false);
}
