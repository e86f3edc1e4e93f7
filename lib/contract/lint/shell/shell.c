/* The front end for bash. */
#include <string.h>

#include "contract/lint/shell/walk.h"

static void set_environment(struct shell *shell, const char *path)
{
    const char *own_path = partial_in_workspace(&shell->script, path);
    sh_set(shell, "0", own_path);
    sh_set(shell, "BASH_SOURCE", own_path);
    sh_set(shell, "PWD", JAIL_WORKSPACE);
    sh_set(shell, "HOME", JAIL_HOME);
    sh_set(shell, "TMPDIR", "/tmp");
    sh_set(shell, "SHELL", "/bin/bash");
    sh_set(shell, "BASH", "/bin/bash");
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
    if (script_load(&shell.script, source, "")) { /* bash drops NULs */
        set_environment(&shell, path);
        sh_walk_source(&shell, (struct sh_source){shell.script.text, .is_verbatim = true});
        sh_walk_uncalled(&shell);
        report_stray_cr(&shell);
    } else {
        script_block(&shell.script, SHELL_TOO_COMPLEX, 0, "a script this long");
    }
    arena_free(&shell.script.arena);
}

const struct front_end shell_front_end = {{shell_rules, SHELL_RULE_COUNT}, check_shell};
