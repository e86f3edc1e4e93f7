/* The front end for bash, which walks the commands of a script. A function is walked at each call,
 * with that call's arguments, and the body of a for loop once for each word. */
#include "contract/lint/shell/walk.h"

#include <string.h>
#include <strings.h>

#include "core/base/text.h"

static void walk(struct shell *shell, struct sh_node *command);

/* Whether two outputs follow or exclude each other, what they begin with in common holds. */
static void print(struct shell *shell, const char *text)
{
    if (shell->output && *text)
        shell->output = *shell->output ? partial_merge(&shell->script, shell->output, text) : text;
}

static void call_function(struct shell *shell, struct sh_node *function, const char *arguments)
{
    bool is_repeat = function->is_walked;
    if (!script_can_enter(&shell->script, shell->depth > SHELL_DEPTH_MAX, is_repeat) ||
        function->is_running) {
        print(shell, HOLE);
        return;
    }
    const struct sh_saved *locals = shell->locals;
    sh_make_local(shell, "@");
    sh_set(shell, "@", arguments);
    function->is_walked = function->is_running = true;
    shell->script.repeats += is_repeat;
    walk(shell, function->child);
    shell->script.repeats -= is_repeat;
    function->is_running = false;
    sh_drop_locals(shell, locals);
}

static bool is_descriptor(const char *text)
{
    return !text[strspn(text, "0123456789-" HOLE)];
}

static void redirect(struct shell *shell, const struct sh_node *redirection)
{
    const char *how = redirection->text;
    struct sh_input outer = shell->input;
    if (redirection->child->kind == SH_PROCESS && *how != '<')
        shell->input = (struct sh_input){INPUT_PIPE, {HOLE, redirection->at}};
    const char *target = sh_expand(shell, redirection->child);
    shell->input = outer;
    if (*how == '<' && redirection->kind == SH_REDIRECTION) {
        shell->input = (struct sh_input){INPUT_FILE, {HOLE, redirection->child->at}};
        if (starts_with(how, "<<"))
            shell->input = (struct sh_input){INPUT_TEXT, {target, redirection->child->at}};
        else if (strcmp(target, PROCESS_PATH) == 0)
            shell->input.kind = INPUT_PIPE;
    }
    if (starts_with(how, "<<") || (ends_with(how, "&") && is_descriptor(target)))
        return;
    struct script *script = &shell->script;
    if (starts_with(target, "/dev/tcp/") || starts_with(target, "/dev/udp/")) {
        const char *address = target + strlen("/dev/tcp/");
        const char *host = arena_strndup(&script->arena, address, strcspn(address, "/"));
        checker_connect(script->checker,
                        script_site(script, SHELL_CONNECT, redirection->at, "the redirection"),
                        partial_known(host));
    } else if (strchr(how, '>')) {
        partial_write(script,
                      script_site(script, SHELL_REDIRECT, redirection->at, "the redirection"),
                      sh_get(shell, "PWD"), target);
    }
}

static void run_function_or_program(struct shell *shell, struct sh_words words)
{
    while (words.count > 0 && !*words.items[0].text) /* an empty array, as far as we can tell */
        sh_shift(&words);
    if (words.count == 0)
        return;
    const struct sh_name *name = sh_name(shell, bytes_of(words.items[0].text));
    if (name->function)
        call_function(shell, name->function, sh_join(shell, sh_words_after(words, 1), ELEMENT_SEP));
    if (!name->function || !branch_is_certain(name->defined_in))
        print(shell, sh_run(shell, words));
}

static bool is_assignment(const struct sh_node *node)
{
    return node->kind == SH_ASSIGNMENT || node->kind == SH_APPENDING || node->kind == SH_ELEMENT;
}

/* Assignments before a command last only as long as it does. Those after it are a declaration's. */
static void assign_all(struct shell *shell, const struct sh_node *command,
                       const struct sh_node *name)
{
    bool is_local = name != NULL;
    for (const struct sh_node *node = command->child; node; node = node->next) {
        if (node == name)
            is_local = shell->locals && is_listed(LOCAL_DECLARATIONS, bytes_of(name->text));
        if (!is_assignment(node))
            continue;
        if (is_local)
            sh_make_local(shell, node->text);
        sh_assign(shell, node);
    }
}

/* A hole in the text of a command comes from a value that was spliced into inner code. */
static bool is_unknown_code(const struct sh_node *command)
{
    const struct sh_node *word = command->child;
    return word->kind == SH_BARE && strcmp(word->text, HOLE) == 0 && !word->next;
}

/* By custom $SUDO is sudo or nothing. */
static bool is_optional_sudo(const struct sh_node *word)
{
    return word->kind == SH_PARAMETER && !word->child && strcasecmp(word->text, "sudo") == 0;
}

static void walk_simple(struct shell *shell, const struct sh_node *command)
{
    if (is_unknown_code(command)) {
        script_block(&shell->script, SHELL_COMPUTED_CODE, command->at, "the shell");
        return;
    }
    AUTO_BUF struct buf fields = {0};
    const struct sh_input input = shell->input;
    const struct sh_node *name = NULL;
    bool is_output_redirected = false;
    for (const struct sh_node *node = command->child; node; node = node->next) {
        is_output_redirected |= node->kind == SH_REDIRECTION && *node->text != '<';
        if (node->kind == SH_REDIRECTION || node->kind == SH_OTHER_FD) {
            redirect(shell, node);
        } else if (!is_assignment(node) && (name || !is_optional_sudo(node))) {
            name = name ? name : node;
            sh_expand_fields(shell, node, &fields);
        }
    }

    const struct sh_saved *locals = shell->locals;
    const char *output = shell->output;
    assign_all(shell, command, name);
    run_function_or_program(shell, sh_words_in(&fields));
    if (is_assignment(command->child))
        sh_drop_locals(shell, locals);
    if (is_output_redirected)
        shell->output = output;
    if (!name && shell->input.text.text != input.text.text) /* $(<file) */
        print(shell, HOLE);
    shell->input = input;
}

struct sh_queued {
    struct sh_queued *next;
    struct sh_node *function;
};

static void walk_each(struct shell *shell, struct sh_node *commands)
{
    for (; commands; commands = commands->next)
        walk(shell, commands);
}

const char *sh_capture(struct shell *shell, struct sh_node *commands)
{
    const char *outer = shell->output;
    struct sh_subshell subshell = sh_enter_subshell(shell);
    shell->output = "";
    walk(shell, commands);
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
    print(shell, shell->input.text.text);
    shell->input = outer;
}

static void walk_redirected(struct shell *shell, struct sh_node *command)
{
    struct sh_input outer = shell->input;
    for (const struct sh_node *node = command->next; node; node = node->next)
        redirect(shell, node);
    print(shell, HOLE);
    walk(shell, command);
    shell->input = outer;
}

static void walk_for(struct shell *shell, const struct sh_node *loop)
{
    AUTO_BUF struct buf fields = {0};
    struct sh_words words = sh_expand_array(shell, loop->child, &fields);
    sh_set(shell, loop->text, words.count > 0 ? words.items[0].text : HOLE);
    walk(shell, loop->child->next);
    shell->script.repeats++;
    for (size_t i = 1; i < words.count && script_spend(&shell->script, NODE_COST); i++) {
        sh_set(shell, loop->text, words.items[i].text);
        walk(shell, loop->child->next);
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

/* Walks the functions that nothing was seen to call. */
static void walk_uncalled(struct shell *shell)
{
    while (shell->functions) {
        struct sh_node *function = shell->functions->function;
        shell->functions = shell->functions->next;
        if (function->is_walked)
            continue;
        struct sh_subshell subshell = sh_enter_subshell(shell);
        sh_set(shell, "PWD", JAIL_WORKSPACE);
        call_function(shell, function, HOLE);
        sh_leave_subshell(shell, subshell);
    }
}

static void walk_subshell(struct shell *shell, struct sh_node *commands)
{
    struct sh_subshell subshell = sh_enter_subshell(shell);
    walk_each(shell, commands);
    sh_leave_subshell(shell, subshell);
}

static void walk(struct shell *shell, struct sh_node *command)
{
    shell->script.at = command->at;
    script_spend_if_repeating(&shell->script, NODE_COST + strlen(command->text));
    shell->depth++;
    switch (command->kind) {
    case SH_SIMPLE:
        walk_simple(shell, command);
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
    walk(shell, sh_parse(&shell->script, source, &error));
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

/* Data may follow an exit. */
static void report_stray_cr(struct shell *shell)
{
    struct script *script = &shell->script;
    const struct syntax_error cr = script->stray_cr;
    const char *last_line_end = strchrnul(script->text + MIN(shell->ended_at, script->len), '\n');
    if (cr.what && (!shell->has_ended || script->text + cr.at <= last_line_end))
        checker_stray_cr(script->checker, script_site(script, ANY_RULE, cr.at, cr.what));
}

static void check_shell(struct checker *checker, const char *path, struct bytes source)
{
    struct shell shell = {.script = {checker, LINT_SHELL, shell_rules, SHELL_UNFOLLOWED},
                          .input = {INPUT_FILE, {HOLE}}};
    if (!script_load(&shell.script, source, "")) { /* bash drops NULs */
        script_block(&shell.script, SHELL_TOO_COMPLEX, 0, "a script this long");
    } else {
        const char *own_path = partial_in_workspace(&shell.script, path);
        sh_set(&shell, "0", own_path);
        sh_set(&shell, "BASH_SOURCE", own_path);
        sh_set(&shell, "PWD", JAIL_WORKSPACE);
        sh_set(&shell, "HOME", JAIL_HOME);
        sh_set(&shell, "TMPDIR", "/tmp");
        sh_set(&shell, "SHELL", "/bin/bash");
        sh_set(&shell, "BASH", "/bin/bash");
        sh_walk_source(&shell, (struct sh_source){shell.script.text, .is_verbatim = true});
        walk_uncalled(&shell);
        report_stray_cr(&shell);
    }
    arena_free(&shell.script.arena);
}

const struct front_end shell_front_end = {{shell_rules, SHELL_RULE_COUNT}, check_shell};
