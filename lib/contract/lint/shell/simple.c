/* Simple commands: assignments, redirections, and finding what the first word names. */
#include <string.h>
#include <strings.h>

#include "contract/lint/shell/walk.h"
#include "core/base/text.h"

static void check_socket(struct shell *shell, uint32_t at, const char *address)
{
    const char *host = arena_strndup(&shell->script.arena, address, strcspn(address, "/"));
    checker_connect(shell->script.checker,
                    script_site(&shell->script, SHELL_CONNECT, at, "the redirection"),
                    partial_known(host));
}

static bool is_descriptor(const char *text)
{
    return !text[strspn(text, "0123456789-" HOLE)];
}

static void redirect_input(struct shell *shell, const struct sh_node *redirection, const char *text)
{
    shell->input = (struct sh_input){INPUT_FILE, {HOLE, redirection->child->at}};
    if (starts_with(redirection->text, "<<"))
        shell->input = (struct sh_input){INPUT_TEXT, {text, redirection->child->at}};
    else if (strcmp(text, PROCESS_PATH) == 0)
        shell->input.kind = INPUT_PIPE;
}

void sh_redirect(struct shell *shell, const struct sh_node *redirection)
{
    const char *how = redirection->text;
    struct sh_input outer = shell->input;
    if (redirection->child->kind == SH_PROCESS && *how != '<')
        shell->input = (struct sh_input){INPUT_PIPE, {HOLE, redirection->at}};
    const char *target = sh_expand(shell, redirection->child);
    shell->input = outer;
    if (*how == '<' && redirection->kind == SH_REDIRECTION)
        redirect_input(shell, redirection, target);
    if (starts_with(how, "<<") || (ends_with(how, "&") && is_descriptor(target)))
        return;
    if (starts_with(target, "/dev/tcp/") || starts_with(target, "/dev/udp/"))
        check_socket(shell, redirection->at, target + strlen("/dev/tcp/"));
    else if (strchr(how, '>'))
        partial_write(
            &shell->script,
            script_site(&shell->script, SHELL_REDIRECT, redirection->at, "the redirection"),
            sh_get(shell, "PWD"), target);
}

static void run_function_or_program(struct shell *shell, struct sh_words words)
{
    while (words.count > 0 && !*words.items[0].text) /* an empty array, as far as we can tell */
        words = sh_words_after(words, 1);
    if (words.count == 0)
        return;
    const struct sh_name *name = sh_name(shell, bytes_of(words.items[0].text));
    if (name->function)
        sh_call_function(shell, name->function,
                         sh_join(shell, sh_words_after(words, 1), ELEMENT_SEP));
    if (!name->function || !branch_is_certain(name->defined_in))
        sh_print(shell, sh_run(shell, words));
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
            is_local = shell->locals && is_listed("local declare typeset", bytes_of(name->text));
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

void sh_walk_simple(struct shell *shell, const struct sh_node *command)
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
            sh_redirect(shell, node);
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
        sh_print(shell, HOLE);
    shell->input = input;
}
