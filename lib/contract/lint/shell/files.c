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

static void check_remover(struct sh_call *call)
{
    check_each(call, SHELL_REMOVE, call->operands);
}

static void check_mkdir(struct sh_call *call)
{
    const bool may_exist = sh_option(call, "p parents");
    for (size_t i = 0; i < call->operands.count; i++) {
        const struct sh_word path = call->operands.items[i];
        if (!may_exist || !path_is_system_directory(partial_known(partial_resolve(
                              call->script, sh_get(call->shell, "PWD"), path.text))))
            sh_check_write(call, SHELL_WRITE, path);
    }
}

static void check_wipefs(struct sh_call *call)
{
    if (sh_option(call, "a o all offset"))
        sh_check_writer(call);
}

/* A mode such as -x looks like an option. */
static void check_chmod(struct sh_call *call)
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

static void check_copy(struct sh_call *call)
{
    check_each(call, SHELL_WRITE, target_of(call));
}

static void check_install(struct sh_call *call)
{
    check_each(call, SHELL_WRITE,
               sh_option(call, "d directory") ? call->operands : target_of(call));
}

static void check_move(struct sh_call *call)
{
    struct sh_words sources = {call->operands.items, call->operands.count - target_of(call).count};
    check_each(call, SHELL_REMOVE, sources);
    check_copy(call);
}

static void check_sed(struct sh_call *call)
{
    struct sh_words files = call->operands;
    /* BSD's -i '', or options that are not known. */
    if (files.count > 2 && !files.items[0].text[strspn(files.items[0].text, HOLE)])
        files = sh_words_after(files, 1);
    if (sh_option(call, "i in-place"))
        check_each(call, SHELL_WRITE,
                   sh_words_after(files, !sh_option(call, "e f expression file")));
}

static void check_dd(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        struct sh_word word = call->operands.items[i];
        if (starts_with(word.text, "of="))
            sh_check_write(call, SHELL_WRITE, (struct sh_word){word.text + strlen("of="), word.at});
    }
}

/* The first argument may be letters with no dash, as in `tar czf`. */
static void check_tar(struct sh_call *call)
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

static void check_zip(struct sh_call *call)
{
    if (call->operands.count > 1 && !sh_option(call, call->program->outputs))
        sh_check_write(call, SHELL_WRITE, call->operands.items[0]);
}

static void check_converter(struct sh_call *call)
{
    if (sh_option(call, "n newfile"))
        check_copy(call);
    else if (!sh_option(call, "i O info to-stdout"))
        sh_check_writer(call);
}

static void check_mktemp(struct sh_call *call)
{
    struct shell *shell = call->shell;
    const struct sh_word *dir = sh_option(call, "p tmpdir");
    struct sh_word path = {"tmp.", call->at};
    if (call->operands.count > 0)
        path = call->operands.items[0];
    if (dir && *dir->text)
        path.text = partial_resolve(&shell->script, dir->text, path.text);
    else if (dir || call->operands.count == 0 || sh_option(call, "t"))
        path.text = partial_resolve(&shell->script, sh_get(shell, "TMPDIR"), path.text);
    if (!sh_option(call, "u dry-run"))
        sh_check_write(call, SHELL_WRITE, path);
    call->output = path.text; /* the random letters make no difference to where it is */
}

static const char tar_valued[] =
    "b C f F g H I K L N T V X after-date blocking-factor directory exclude exclude-from file "
    "files-from format group label listed-incremental mode mtime newer owner sort "
    "strip-components to-command transform use-compress-program xform";

const struct sh_program sh_file_programs[] = {
    {"rm rmdir unlink", check_remover, .is_silent = true},
    {"shred", check_remover, "n s iterations random-source size"},
    {"mv", check_move, "S suffix", "t target-directory"},
    {"cp ln link", check_copy, "S no-preserve sparse suffix", "t target-directory"},
    {"install", check_install, "g m o S group mode owner strip-program suffix",
     "t target-directory"},
    {"dos2unix mac2unix fromdos", check_converter, "c convmode"},
    {"tee", sh_check_writer},
    {"touch", sh_check_writer, "d r t date reference time", .is_silent = true},
    {"mkdir", check_mkdir, "m mode", .is_silent = true},
    {"mkfifo mknod", sh_check_writer, "m mode", .is_silent = true},
    {"truncate", sh_check_writer, "r s reference size"},
    {"fallocate", sh_check_writer, "l o length offset"},
    {"mkfs", sh_check_writer, "b d E L O t U type"},
    {"mkswap", sh_check_writer, "L p U label pagesize uuid"},
    {"wipefs", check_wipefs, "o O t offset output types", .unless = "n no-act"},
    {"chmod chown chgrp", check_chmod, "from reference"},
    {"sed", check_sed, "e f l expression file line-length"},
    {"dd", check_dd},
    {"tar", check_tar, tar_valued},
    {"zip", check_zip, "b i n P t x Z exclude include password temp-path", "O out output-file"},
    {"unzip", .valued = "P", .outputs = "d"},
    {"gzip gunzip bzip2 bunzip2 xz unxz", sh_check_writer,
     "C F M S T check format memlimit suffix threads",
     .unless = "c l t stdout to-stdout list test"},
    {"mktemp", check_mktemp, "p suffix"},
    {"sort shuf", .valued = "k S t T", .outputs = "o output"},
    {"iconv pandoc", .valued = "f M t V", .outputs = "o output"},
    {"cc c++ gcc g++ clang clang++", .valued = "D f I i L l m p U W", .outputs = "o"},
    {0},
};
