#include "cli/options.h"

#include <string.h>

#include "core/base/text.h"

void cli_add(struct cli *cli, const struct cli_option options[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        POOL_PUSH(cli->pool, &cli->options, options[i]);
}

void cli_add_format(struct cli *cli, enum format *format)
{
    static const char *const names[] = {[FORMAT_JSON] = "json", [FORMAT_TEXT] = "text"};
    struct cli_option option = {"format", "json|text",
                                "default: text on a terminal, JSON elsewhere",
                                .choices = NAMES(names)};
    option.choice = format;
    cli_add(cli, &option, 1);
}

static bool store(struct pool *pool, const struct cli_option *option, const char *value,
                  struct error *err)
{
    if (option->quantity)
        return quantity_parse(value, option->range, AS_FLAG, option->quantity, err);
    if (option->choice)
        return choice_parse(value, option->choices, option->choice, err);
    if (option->pairs) {
        size_t name_len = strcspn(value, "=");
        if (name_len == 0 || !value[name_len])
            return fail(err, REASON_BAD_INPUT, "expected NAME=VALUE, but found \"%.40s\"", value);
        pairs_set(pool, option->pairs, pool_strndup(pool, value, name_len), value + name_len + 1);
    } else if (option->list) {
        strings_add(pool, option->list, value);
    } else if (option->is_single && *option->text) {
        return fail(err, REASON_BAD_INPUT, "give it only once");
    } else {
        *option->text = value;
    }
    return true;
}

/* Finds the option that `word` names, and the value that is attached to it, if any. */
static const struct cli_option *find(const struct cli *cli, const char *word, const char **value,
                                     struct error *err)
{
    bool is_long = word[1] == '-';
    const char *end = is_long ? word + strcspn(word, "=") : word + 2;
    const char *name = pool_strndup(cli->pool, word + 2, (size_t)(end - word - 2));
    *value = *end ? end + is_long : NULL;

    struct strings names = {0};
    for (size_t i = 0; i < cli->options.count; i++) {
        const struct cli_option *option = &cli->options.items[i];
        if (is_long ? strcmp(option->name, name) == 0 : option->letter == word[1])
            return option;
        strings_add(cli->pool, &names, option->name);
    }
    const char *nearest = nearest_name(is_long ? name : word + 1, names.items, names.count);
    if (nearest && (is_long || *value))
        error_set(err, REASON_BAD_INPUT, "unknown option %.60s; did you mean --%s?", word, nearest);
    else
        error_set(err, REASON_BAD_INPUT, "unknown option %.60s; see %s --help", word, tool_name());
    return NULL;
}

/* Takes the option at `*rest`, and moves past it and its value. */
static bool take_option(struct cli *cli, char *const **rest, struct error *err)
{
    const char *value;
    const struct cli_option *option = find(cli, *(*rest)++, &value, err);
    if (!option)
        return false;
    strings_add(cli->pool, &cli->given, option->name);
    if (option->flag) {
        *option->flag = true;
        return !value || fail(err, REASON_BAD_INPUT, "--%s takes no value", option->name);
    }
    if (!value && **rest)
        value = *(*rest)++;
    if (!value)
        return fail(err, REASON_BAD_INPUT, "--%s needs a value: %s", option->name,
                    option->value_name);
    return store(cli->pool, option, value, err) || fail_in(err, "--%s", option->name);
}

static void add_help(struct buf *out, const struct cli *cli)
{
    enum { HELP_COLUMN = 30 };
    buf_printf(out, "%s\nOptions:\n", cli->usage);
    for (size_t i = 0; i < cli->options.count; i++) {
        const struct cli_option *option = &cli->options.items[i];
        if (!option->help)
            continue;
        size_t start = out->len;
        if (option->letter)
            buf_printf(out, "  -%c, ", option->letter);
        else
            buf_add_text(out, "      ");
        buf_printf(out, "--%s %s", option->name, option->flag ? "" : option->value_name);
        int padding = HELP_COLUMN - (int)(out->len - start);
        buf_printf(out, "%*s%s\n", MAX(padding, 2), "", option->help);
    }
    buf_printf(out, "\nExamples:\n%s\nThe manual: man %s\n", cli->examples, tool_name());
}

enum cli_outcome cli_parse(struct cli *cli, int argc, char *const argv[])
{
    static bool wants_help;
    static bool wants_version;
    const struct cli_option own[] = {
        {"help", NULL, "show this text", 'h', .flag = &wants_help},
        {"version", NULL, "show the version", .flag = &wants_version},
    };
    cli_add(cli, own, LEN(own));

    bool is_after_dashes = false;
    bool has_failed = false;
    for (char *const *rest = argv + MIN(argc, 1); *rest;) {
        struct error err;
        if (is_after_dashes) {
            strings_add(cli->pool, &cli->after_dashes, *rest++);
        } else if (strcmp(*rest, "--") == 0) {
            is_after_dashes = true;
            rest++;
        } else if (**rest != '-' && cli->takes_command) {
            is_after_dashes = true;
        } else if (**rest != '-' || strcmp(*rest, "-") == 0) {
            strings_add(cli->pool, &cli->operands, *rest++);
        } else if (!take_option(cli, &rest, &err) && !has_failed) {
            tool_say("%s", err.message);
            has_failed = true;
        }
    }
    if (has_failed || (!wants_help && !wants_version))
        return has_failed ? CLI_FAILED : CLI_PROCEED;

    AUTO_BUF struct buf answer = {0};
    if (wants_help)
        add_help(&answer, cli);
    else
        buf_printf(&answer, "%s %s\n", tool_name(), SBX_VERSION);
    return tool_print(buf_bytes(&answer)) ? CLI_ANSWERED : CLI_FAILED;
}
