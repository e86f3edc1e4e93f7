/* Finds the program that a command names, and reads its arguments as getopt_long would. */
#include "contract/lint/shell/programs.h"

#include <ctype.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

struct call_site sh_call_site(const struct sh_call *call, enum shell_rule rule, uint32_t at)
{
    return script_site(call->script, rule, at, call->name);
}

void sh_check_write(const struct sh_call *call, enum shell_rule rule, struct sh_word path)
{
    if (*path.text && strcmp(path.text, "-") != 0)
        partial_write(call->script, sh_call_site(call, rule, path.at), sh_get(call->shell, "PWD"),
                      path.text);
}

static bool takes_value(const struct sh_program *program, struct bytes name)
{
    return is_listed(program->valued, name) || is_listed(program->outputs, name) ||
           is_listed(program->code, name);
}

/* `attached` is the value if it is in the word at `at`. If not, it may be the next of `rest`. */
static void add_option(struct sh_call *call, struct bytes name, const char *attached, uint32_t at,
                       struct sh_words *rest)
{
    struct sh_option option = {name, {attached ? attached : "", at}};
    if (!attached && rest->count > 0 && takes_value(call->program, name))
        option.value = sh_shift(rest);
    buf_add(call->options, &option, sizeof option);
    if (is_listed(call->program->outputs, name))
        sh_check_write(call, SHELL_WRITE, option.value);
}

/* Reads a long option or a run of letters. */
static void read_option(struct sh_call *call, struct sh_word word, struct sh_words *rest)
{
    if (word.text[1] == '-') {
        const struct bytes name = {word.text + 2, strcspn(word.text + 2, "=")};
        const char *end = name.data + name.len;
        add_option(call, name, *end ? end + 1 : NULL, word.at, rest);
        return;
    }
    const char *letters = word.text + 1;
    for (const char *at = letters; isalnum((unsigned char)*at); at++) {
        const struct bytes name = {at, 1};
        if (strchr(letters, *at) != at)
            continue;
        if (takes_value(call->program, name) || is_listed(call->program->attached, name)) {
            add_option(call, name, at[1] ? at + 1 : NULL, word.at, rest);
            return;
        }
        add_option(call, name, "", word.at, rest);
    }
}

/* Sorts the arguments into options and operands, and checks the program's `outputs`. */
static void read_options(struct sh_call *call, struct buf *operands)
{
    struct sh_words words = call->arguments;
    while (words.count > 0) {
        const char *text = words.items[0].text;
        const bool is_option =
            (text[0] == '-' || (text[0] == '+' && call->program->has_plus_options)) && text[1];
        if (!is_option && call->program->is_ordered)
            break;
        const struct sh_word word = sh_shift(&words);
        if (strcmp(text, "--") == 0)
            break;
        if (is_option)
            read_option(call, word, &words);
        else
            buf_add(operands, &word, sizeof word);
    }
    if (operands->len > 0) {
        buf_add(operands, words.items, words.count * sizeof *words.items);
        words = sh_words_in(operands);
    }
    call->operands = words;
}

const struct sh_word *sh_option(const struct sh_call *call, const char *names)
{
    const struct sh_option *options = (const void *)call->options->data;
    for (size_t i = call->options->len / sizeof *options; i-- > 0;)
        if (is_listed(names, options[i].name))
            return &options[i].value;
    return NULL;
}

static const struct sh_program *find_program(const char *name)
{
    static const struct sh_program *const tables[] = {sh_builtin_programs, sh_code_programs,
                                                      sh_file_programs, sh_network_programs};
    static const char *const families[] = {"python3.", "python2.", "mkfs."};
    struct bytes word = bytes_of(name);
    for (size_t i = 0; i < LEN(families); i++)
        if (starts_with(name, families[i]))
            word.len = strlen(families[i]) - 1;
    for (size_t i = 0; i < LEN(tables); i++)
        for (const struct sh_program *program = tables[i]; program->names; program++)
            if (is_listed(program->names, word))
                return program;
    return NULL;
}

/* ./install is the script's own, and /usr/bin/install is the system's. */
static const struct sh_program *program_at(struct shell *shell, const char *path)
{
    const char *base = path_basename(path);
    if (base != path && (base - path < 5 || strncmp(base - 4, "bin/", 4) != 0))
        return NULL;
    struct sh_name *name = sh_name(shell, bytes_of(base));
    if (!name->is_looked_up)
        name->program = find_program(base);
    name->is_looked_up = true;
    return name->program;
}

const char *sh_run(struct shell *shell, struct sh_words words)
{
    if (words.count == 0)
        return "";
    struct checker *checker = shell->script.checker;
    struct sh_word first = words.items[0];
    const char *name = path_basename(first.text);
    if (!partial_is_whole(name)) {
        script_warn(&shell->script, SHELL_COMPUTED_COMMAND, first.at, "the command");
        return HOLE;
    }
    script_call(&shell->script, first.at, name);
    const struct sh_program *program = program_at(shell, first.text);
    if (!program) {
        if (name != first.text)
            checker_depends_on(checker, partial_known(first.text));
        else
            checker_runs(checker, name);
        return HOLE;
    }
    if (shell->depth > 4 * SHELL_DEPTH_MAX) {
        script_block(&shell->script, SHELL_TOO_COMPLEX, first.at, "nesting this deep");
        return HOLE;
    }

    AUTO_BUF struct buf options = {0};
    AUTO_BUF struct buf operands = {0};
    struct sh_call call = {shell, &shell->script, program, name, first.at, &options};
    call.arguments = sh_words_after(words, 1);
    read_options(&call, &operands);
    call.output = program->is_silent ? "" : HOLE;
    shell->depth++;
    if (program->check && !(program->unless && sh_option(&call, program->unless)))
        program->check(&call);
    shell->depth--;
    return call.output;
}
