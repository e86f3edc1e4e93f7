/* Variables, through branches, functions and subshells. */
#include <string.h>

#include "contract/lint/shell/walk.h"

struct sh_saved {
    struct sh_saved *next;
    struct sh_variable *variable;
    struct sh_variable state;
};

struct sh_name *sh_name(struct shell *shell, struct bytes name)
{
    struct symbol *symbol = symbol_intern(&shell->script.symbols, name);
    if (!symbol->shell)
        symbol->shell = ARENA_NEW(&shell->script.arena, struct sh_name);
    return symbol->shell;
}

static struct sh_variable *variable_of(struct shell *shell, const char *name)
{
    return &sh_name(shell, bytes_of(name))->variable;
}

static void save(struct shell *shell, struct sh_saved **list, struct sh_variable *variable)
{
    struct sh_saved *saved = ARENA_NEW(&shell->script.arena, struct sh_saved);
    script_spend_if_repeating(&shell->script, sizeof *saved);
    *saved = (struct sh_saved){*list, variable, *variable};
    *list = saved;
}

static void change(struct shell *shell, struct sh_variable *variable, struct sh_variable state)
{
    if (shell->subshells > 0)
        save(shell, &shell->changes, variable);
    *variable = state;
}

const char *sh_get(struct shell *shell, const char *name)
{
    const struct sh_variable *variable = variable_of(shell, name);
    if (!variable->value)
        return HOLE; /* the request may set it */
    const char *value = branch_is_certain(variable->set_in) ? variable->value : variable->merged;
    /* An empty value is a placeholder: a branch may test for it, and a sourced file fill it in. */
    if (!*value && (variable->set_in != shell->script.branch || shell->has_sourced))
        return HOLE;
    return shell->script.budget && script_spend(&shell->script, strlen(value)) ? value : HOLE;
}

void sh_set(struct shell *shell, const char *name, const char *value)
{
    struct sh_variable *variable = variable_of(shell, name);
    struct sh_variable state = *variable;
    state.value = partial_bounded(&shell->script, value);
    state.set_in = shell->script.branch;
    if (state.set_in == state.declared_in)
        state.merged = state.value;
    else
        state.merged = partial_merge(&shell->script, state.merged ? state.merged : HOLE, value);
    change(shell, variable, state);
}

void sh_make_local(struct shell *shell, const char *name)
{
    struct sh_variable *variable = variable_of(shell, name);
    struct sh_variable state = *variable;
    state.declared_in = shell->script.branch;
    save(shell, &shell->locals, variable);
    change(shell, variable, state);
}

void sh_drop_locals(struct shell *shell, const struct sh_saved *until)
{
    for (; shell->locals != until; shell->locals = shell->locals->next)
        change(shell, shell->locals->variable, shell->locals->state);
}

struct sh_subshell sh_enter_subshell(struct shell *shell)
{
    shell->subshells++;
    return (struct sh_subshell){shell->locals, shell->changes};
}

void sh_leave_subshell(struct shell *shell, struct sh_subshell subshell)
{
    for (; shell->changes != subshell.changes; shell->changes = shell->changes->next)
        *shell->changes->variable = shell->changes->state;
    shell->locals = subshell.locals;
    shell->subshells--;
}

const char *sh_join(struct shell *shell, struct sh_words words, const char *separator)
{
    AUTO_BUF struct buf joined = {0};
    for (size_t i = 0; i < words.count && joined.len <= PARTIAL_MAX; i++) {
        buf_add_text(&joined, i > 0 ? separator : "");
        buf_add(&joined, words.items[i].text, strnlen(words.items[i].text, PARTIAL_MAX + 1));
    }
    return partial_add(&shell->script, buf_text(&joined), "");
}

void sh_assign(struct shell *shell, const struct sh_node *assignment)
{
    const struct sh_node *word = assignment->child;
    bool is_array = word->kind == SH_ARRAY;
    AUTO_BUF struct buf fields = {0};
    const char *value = is_array
                            ? sh_join(shell, sh_expand_array(shell, word, &fields), ELEMENT_SEP)
                            : sh_expand(shell, word);
    if (assignment->kind == SH_ELEMENT) {
        value = HOLE;
    } else if (assignment->kind == SH_APPENDING) {
        const char *old = sh_get(shell, assignment->text);
        if (is_array && *old)
            old = partial_add(&shell->script, old, ELEMENT_SEP);
        value = partial_add(&shell->script, old, value);
    }
    sh_set(shell, assignment->text, value);
    if (*value && is_listed("LD_PRELOAD LD_AUDIT", bytes_of(assignment->text)))
        script_block(&shell->script, SHELL_NATIVE, assignment->at, assignment->text);
}
