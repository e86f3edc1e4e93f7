/* The front end for bash. */
#include "lint/shell/walk.h"

static void set_environment(struct shell *shell, const char *path)
{
    const char *own_path = sketch_in_workspace(&shell->script, path);
    sh_set(shell, "0", own_path);
    sh_set(shell, "BASH_SOURCE", own_path);
    sh_set(shell, "PWD", JAIL_WORKSPACE);
    sh_set(shell, "HOME", JAIL_HOME);
    sh_set(shell, "TMPDIR", "/tmp");
    sh_set(shell, "SHELL", "/bin/bash");
    sh_set(shell, "BASH", "/bin/bash");
}

static void check_shell(struct checker *checker, const char *path, struct bytes source)
{
    struct shell shell = {.script = {checker, LINT_SHELL, &shell_rules[SHELL_UNFOLLOWED]},
                          .input = {INPUT_FILE, {HOLE}}};
    if (script_load(&shell.script, source, "")) { /* bash drops NULs */
        set_environment(&shell, path);
        sh_walk_source(&shell, (struct sh_source){shell.script.text, .is_verbatim = true});
        sh_walk_uncalled(&shell);
    } else {
        checker_block(checker, sh_site(&shell, SHELL_TOO_COMPLEX, 0, "a script this long"));
    }
    script_free(&shell.script);
}

const struct front_end shell_front_end = {"shell", {shell_rules, SHELL_RULE_COUNT}, check_shell};
