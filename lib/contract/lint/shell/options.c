/* A command's arguments, read as getopt_long would. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/shell/programs.h"

void sh_call_free(struct sh_call *call)
{
    buf_free(&call->options);
    buf_free(&call->operand_store);
}

struct call_site sh_call_site(const struct sh_call *call, enum shell_rule rule, uint32_t at)
{
    return sh_site(call->shell, rule, at, call->name);
}

void sh_check_write(const struct sh_call *call, enum shell_rule rule, struct sh_word path)
{
    if (*path.text && strcmp(path.text, "-") != 0)
        sketch_write(&call->shell->script, sh_call_site(call, rule, path.at),
                     sh_get(call->shell, "PWD"), path.text);
}

static bool takes_value(const struct sh_program *program, struct bytes name)
{
    return is_listed(program->valued, name) || is_listed(program->outputs, name) ||
           is_listed(program->code, name);
}

/* `attached` is the value if it is in the same word. Returns the words that are left. */
static struct sh_words add_option(struct sh_call *call, struct bytes name, const char *attached,
                                  struct sh_words words)
{
    struct sh_option option = {name, {attached ? attached : "", words.items[0].at}};
    words = sh_words_after(words, 1);
    if (!attached && words.count > 0 && takes_value(call->program, name)) {
        option.value = words.items[0];
        words = sh_words_after(words, 1);
    }
    buf_add(&call->options, &option, sizeof option);
    if (is_listed(call->program->outputs, name))
        sh_check_write(call, SHELL_WRITE, option.value);
    return words;
}

static struct sh_words read_long(struct sh_call *call, struct sh_words words)
{
    const char *name = words.items[0].text + 2;
    size_t len = strcspn(name, "=");
    return add_option(call, (struct bytes){name, len}, name[len] ? name + len + 1 : NULL, words);
}

static struct sh_words read_letters(struct sh_call *call, struct sh_words words)
{
    const char *letters = words.items[0].text + 1;
    for (const char *at = letters; isalnum((unsigned char)*at); at++) {
        struct bytes name = {at, 1};
        if (strchr(letters, *at) != at)
            continue;
        if (takes_value(call->program, name))
            return add_option(call, name, at[1] ? at + 1 : NULL, words);
        if (is_listed(call->program->attached, name))
            return add_option(call, name, at + 1, words);
        add_option(call, name, "", words);
    }
    return sh_words_after(words, 1);
}

void sh_read_options(struct sh_call *call)
{
    struct sh_words words = call->arguments;
    while (words.count > 0) {
        const char *text = words.items[0].text;
        if (strcmp(text, "--") == 0) {
            words = sh_words_after(words, 1);
            break;
        }
        if ((text[0] == '-' || (text[0] == '+' && call->program->has_plus_options)) && text[1]) {
            words = text[1] == '-' ? read_long(call, words) : read_letters(call, words);
        } else if (call->program->is_ordered) {
            break;
        } else {
            buf_add(&call->operand_store, words.items, sizeof *words.items);
            words = sh_words_after(words, 1);
        }
    }
    if (call->operand_store.len > 0) {
        buf_add(&call->operand_store, words.items, words.count * sizeof *words.items);
        words = sh_words_in(&call->operand_store);
    }
    call->operands = words;
}

const struct sh_word *sh_option(const struct sh_call *call, const char *names)
{
    const struct sh_option *options = (const void *)call->options.data;
    for (size_t i = call->options.len / sizeof *options; i-- > 0;)
        if (is_listed(names, options[i].name))
            return &options[i].value;
    return NULL;
}
