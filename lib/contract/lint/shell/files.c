/* Commands that write, move or delete files. */
#include <string.h>

#include "contract/lint/shell/programs.h"
#include "core/base/text.h"

static void check_each(const struct sh_call *call, enum shell_rule rule, struct sh_words paths)
{
    for (size_t i = 0; i < paths.count; i++)
        sh_check_write(call, rule, paths.items[i]);
}

void sh_check_writer(struct sh_call *call)
{
    check_each(call, SHELL_WRITE, call->operands);
}

void sh_check_remover(struct sh_call *call)
{
    check_each(call, SHELL_REMOVE, call->operands);
}

void sh_check_mkdir(struct sh_call *call)
{
    const bool may_exist = sh_option(call, "p parents");
    for (size_t i = 0; i < call->operands.count; i++) {
        const struct sh_word path = call->operands.items[i];
        if (!may_exist || !path_is_system_directory(sketch_known(sketch_resolve(
                              &call->shell->script, sh_get(call->shell, "PWD"), path.text))))
            sh_check_write(call, SHELL_WRITE, path);
    }
}

void sh_check_wipefs(struct sh_call *call)
{
    if (sh_option(call, "a o all offset") && !sh_option(call, "n no-act"))
        sh_check_writer(call);
}

/* A mode such as -x looks like an option. */
void sh_check_chmod(struct sh_call *call)
{
    check_each(call, SHELL_WRITE,
               sh_words_after(call->operands, !sh_option(call, "r s t w x X reference")));
}

/* The last operand, unless an option names the target or it is the only one. */
static struct sh_words target_of(const struct sh_call *call)
{
    if (call->operands.count < 2 || sh_option(call, call->program->outputs))
        return (struct sh_words){0};
    return sh_words_after(call->operands, call->operands.count - 1);
}

void sh_check_copy(struct sh_call *call)
{
    check_each(call, SHELL_WRITE, target_of(call));
}

void sh_check_install(struct sh_call *call)
{
    check_each(call, SHELL_WRITE,
               sh_option(call, "d directory") ? call->operands : target_of(call));
}

void sh_check_move(struct sh_call *call)
{
    struct sh_words sources = {call->operands.items, call->operands.count - target_of(call).count};
    check_each(call, SHELL_REMOVE, sources);
    sh_check_copy(call);
}

void sh_check_sed(struct sh_call *call)
{
    struct sh_words files = call->operands;
    /* BSD's -i '', or options that are not known. */
    if (files.count > 2 && !files.items[0].text[strspn(files.items[0].text, HOLE)])
        files = sh_words_after(files, 1);
    if (sh_option(call, "i in-place"))
        check_each(call, SHELL_WRITE,
                   sh_words_after(files, !sh_option(call, "e f expression file")));
}

void sh_check_dd(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        struct sh_word word = call->operands.items[i];
        if (starts_with(word.text, "of="))
            sh_check_write(call, SHELL_WRITE, (struct sh_word){word.text + strlen("of="), word.at});
    }
}

/* The first argument may be letters with no dash, as in `tar czf`. */
void sh_check_tar(struct sh_call *call)
{
    bool has_no_dash = call->operands.count > 0 && *call->arguments.items[0].text != '-';
    const char *letters = has_no_dash ? call->operands.items[0].text : "";
    const struct sh_word *archive = sh_option(call, "f file");
    const struct sh_word *dir = sh_option(call, "C directory");
    if (strchr(letters, 'f') && call->operands.count > 1)
        archive = &call->operands.items[1];
    if (archive && (strpbrk(letters, "cru") || sh_option(call, "c r u create append update")))
        sh_check_write(call, SHELL_WRITE, *archive);
    if (strchr(letters, 'O') || sh_option(call, "O to-stdout to-command"))
        return;
    if (strchr(letters, 'x') || sh_option(call, "x extract get"))
        sh_check_write(call, SHELL_WRITE, dir ? *dir : (struct sh_word){".", call->at});
}

void sh_check_zip(struct sh_call *call)
{
    if (call->operands.count > 1 && !sh_option(call, call->program->outputs))
        sh_check_write(call, SHELL_WRITE, call->operands.items[0]);
}

void sh_check_compressor(struct sh_call *call)
{
    if (!sh_option(call, "c l t stdout to-stdout list test"))
        sh_check_writer(call);
}

void sh_check_converter(struct sh_call *call)
{
    if (sh_option(call, "n newfile"))
        sh_check_copy(call);
    else if (!sh_option(call, "i O info to-stdout"))
        sh_check_writer(call);
}

void sh_check_mktemp(struct sh_call *call)
{
    struct shell *shell = call->shell;
    const struct sh_word *dir = sh_option(call, "p tmpdir");
    struct sh_word path = {"tmp.", call->at};
    if (call->operands.count > 0)
        path = call->operands.items[0];
    if (dir && *dir->text)
        path.text = sketch_resolve(&shell->script, dir->text, path.text);
    else if (dir || call->operands.count == 0 || sh_option(call, "t"))
        path.text = sketch_resolve(&shell->script, sh_get(shell, "TMPDIR"), path.text);
    if (!sh_option(call, "u dry-run"))
        sh_check_write(call, SHELL_WRITE, path);
    call->output = path.text; /* the random letters make no difference to where it is */
}
