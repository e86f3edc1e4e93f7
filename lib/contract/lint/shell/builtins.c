/* Builtins, and the programs that print what a later command depends on. */
#include <stdlib.h>
#include <string.h>

#include "contract/lint/shell/programs.h"

static const char *first_operand(const struct sh_call *call, const char *otherwise)
{
    return call->operands.count > 0 ? call->operands.items[0].text : otherwise;
}

static void move_to(struct shell *shell, const char *dir)
{
    const char *old = sh_get(shell, "PWD");
    sh_set(shell, "OLDPWD", old);
    sh_set(shell, "PWD", partial_resolve(&shell->script, old, dir));
}

static void check_cd(struct sh_call *call)
{
    const char *dir = first_operand(call, sh_get(call->shell, "HOME"));
    move_to(call->shell, strcmp(dir, "-") == 0 ? sh_get(call->shell, "OLDPWD") : dir);
}

static void check_pushd(struct sh_call *call)
{
    struct shell *shell = call->shell;
    const struct sh_word stack[] = {{sh_get(shell, "PWD")}, {sh_get(shell, "DIRSTACK")}};
    const char *dir = first_operand(call, HOLE);
    sh_set(shell, "DIRSTACK", sh_join(shell, (struct sh_words){stack, LEN(stack)}, ELEMENT_SEP));
    move_to(shell, *dir == '+' ? HOLE : dir);
}

static void check_popd(struct sh_call *call)
{
    struct shell *shell = call->shell;
    const char *stack = sh_get(shell, "DIRSTACK");
    move_to(shell, arena_strndup(&shell->script.arena, stack, strcspn(stack, ELEMENT_SEP)));
    sh_set(shell, "DIRSTACK", sh_elements_from(stack, 1));
}

static void check_pwd(struct sh_call *call)
{
    call->output = sh_get(call->shell, "PWD");
}

/* Any argument may name a variable that it sets. */
static void check_read(struct sh_call *call)
{
    for (size_t i = 0; i < call->arguments.count; i++)
        sh_set(call->shell, call->arguments.items[i].text, HOLE);
}

/* Plain assignments are no arguments, and have been made. Quoted ones are left. */
static void check_declare(struct sh_call *call)
{
    struct shell *shell = call->shell;
    const bool is_local = shell->locals && is_listed(LOCAL_DECLARATIONS, bytes_of(call->name)) &&
                          !sh_option(call, "f F g p");
    for (size_t i = 0; i < call->operands.count; i++) {
        const char *word = call->operands.items[i].text;
        const char *equals = strchrnul(word, '=');
        const char *name = arena_strndup(&shell->script.arena, word, (size_t)(equals - word));
        if (is_local)
            sh_make_local(shell, name);
        if (is_local || *equals)
            sh_set(shell, name, *equals ? equals + 1 : HOLE);
    }
}

static void check_set(struct sh_call *call)
{
    if (call->operands.count > 0)
        sh_set(call->shell, "@", sh_join(call->shell, call->operands, ELEMENT_SEP));
}

static void check_shift(struct sh_call *call)
{
    const char *count = first_operand(call, "1");
    const char *rest = sh_elements_from(sh_get(call->shell, "@"), strtoul(count, NULL, 10));
    sh_set(call->shell, "@", partial_is_whole(count) ? rest : HOLE);
}

static void check_exit(struct sh_call *call)
{
    struct shell *shell = call->shell;
    if (shell->has_ended || shell->script.branch || shell->subshells > 0)
        return;
    shell->has_ended = true;
    shell->ended_at = call->at;
}

static void check_echo(struct sh_call *call)
{
    struct sh_words words = sh_option(call, "n e") ? call->operands : call->arguments;
    if (call->shell->output)
        call->output = sh_join(call->shell, words, " ");
}

/* Knows %s and a final \n. */
static const char *formatted(struct shell *shell, struct sh_words words)
{
    AUTO_BUF struct buf text = {0};
    const char *at = words.count > 0 ? sh_shift(&words).text : "";
    for (; *at && *at != '\\' && text.len <= PARTIAL_MAX; at++) {
        if (*at != '%') {
            buf_add_char(&text, *at);
            continue;
        }
        if (at[1] != 's' || words.count == 0)
            break;
        buf_add_text(&text, sh_shift(&words).text);
        at++;
    }
    bool is_done = words.count == 0 && (!*at || strcmp(at, "\\n") == 0);
    return partial_add(&shell->script, buf_text(&text), is_done ? "" : HOLE);
}

static void check_printf(struct sh_call *call)
{
    const struct sh_word *variable = sh_option(call, "v");
    if (variable)
        sh_set(call->shell, variable->text, formatted(call->shell, call->operands));
    else if (call->shell->output)
        call->output = formatted(call->shell, call->operands);
}

static void check_cat(struct sh_call *call)
{
    struct shell *shell = call->shell;
    if (call->arguments.count > 0 || shell->input.kind != INPUT_TEXT || !shell->output)
        return;
    const char *text = partial_bounded(&shell->script, shell->input.text.text);
    size_t len = strlen(text);
    while (len > 0 && text[len - 1] == '\n')
        len--;
    if (script_spend(&shell->script, strlen(text)))
        call->output = arena_strndup(&shell->script.arena, text, len);
}

static void check_dirname(struct sh_call *call)
{
    call->output = partial_dirname(call->script, first_operand(call, HOLE));
}

static void check_basename(struct sh_call *call)
{
    if (call->operands.count == 1 && call->options->len == 0)
        call->output = partial_basename(call->script, first_operand(call, HOLE));
}

static void check_realpath(struct sh_call *call)
{
    bool is_absolute = strcmp(call->name, "readlink") == 0 ? sh_option(call, "f e m") != NULL
                                                           : !sh_option(call, "relative-to");
    if (is_absolute)
        call->output =
            partial_resolve(call->script, sh_get(call->shell, "PWD"), first_operand(call, HOLE));
}

static void check_which(struct sh_call *call)
{
    call->output = partial_add(call->script, HOLE "/bin/", first_operand(call, HOLE));
}

static void check_exec(struct sh_call *call)
{
    sh_check_wrapper(call);
    if (call->operands.count > 0)
        check_exit(call);
}

static void check_command(struct sh_call *call)
{
    if (sh_option(call, "v V"))
        check_which(call);
    else
        sh_check_wrapper(call);
}

const struct sh_program sh_builtin_programs[] = {
    {"cd", check_cd, .is_silent = true},
    {"pushd", check_pushd},
    {"popd", check_popd},
    {"pwd", check_pwd},
    {"read mapfile readarray getopts unset", check_read, .is_silent = true},
    {"local declare typeset export readonly", check_declare, .is_silent = true},
    {"set", check_set, "o", .is_ordered = true, .has_plus_options = true, .is_silent = true},
    {"shift", check_shift, .is_silent = true},
    {"exit", check_exit, .is_silent = true},
    {": true false test [ return", .is_ordered = true, .is_silent = true},
    {"echo", check_echo, .is_ordered = true},
    {"printf", check_printf, "v", .is_ordered = true},
    {"cat", check_cat},
    {"dirname", check_dirname},
    {"basename", check_basename},
    {"realpath readlink", check_realpath},
    {"which", check_which},
    {"command", check_command, .is_ordered = true},
    {"exec", check_exec, "a", .is_ordered = true},
    {0},
};
