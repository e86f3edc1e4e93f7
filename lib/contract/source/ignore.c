#include "contract/source/ignore.h"

#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

static const char *plain_tail(const char *glob)
{
    const char *tail = glob + strlen(glob);
    while (tail > glob && !strchr("*?[]\\/", tail[-1]))
        tail--;
    return tail;
}

static void add_pattern(struct pool *pool, struct ignore_rules *rules, const char *text, size_t len)
{
    struct ignore_rule rule = {.is_negated = len > 0 && text[0] == '!'};
    text += rule.is_negated;
    len -= rule.is_negated;
    rule.needs_dir = len > 0 && text[len - 1] == '/';
    len -= rule.needs_dir;
    if (len == 0 || text[len - 1] == '/')
        return; /* no path is empty, or ends in a slash */
    rule.is_anchored = memchr(text, '/', len) != NULL;
    bool is_rooted = text[0] == '/';
    rule.glob = pool_strndup(pool, text + is_rooted, len - is_rooted);
    rule.head_len = strcspn(rule.glob, "*?[\\");
    rule.tail = plain_tail(rule.glob);
    POOL_PUSH(pool, rules, rule);
}

static size_t len_without_trailing_spaces(const char *line, size_t len)
{
    size_t kept = 0;
    for (size_t at = 0; at < len; at++) {
        if (line[at] == ' ')
            continue;
        at += line[at] == '\\' && at + 1 < len;
        kept = at + 1;
    }
    return kept;
}

const char *ignore_file_flaw(struct bytes text)
{
    /* Other bytes that are not UTF-8 may stand in a comment, and git reads past them. */
    if (memchr(text.data, '\0', text.len) || memchr(text.data, 0xff, MIN(text.len, 2)))
        return NOT_UTF8_TEXT;
    const char *end = text.data + text.len;
    const char *carriage = memchr(text.data, '\r', text.len);
    while (end > text.data && end[-1] == '\r') /* macOS has a file called "Icon\r" */
        end--;
    return carriage && carriage < end && !memchr(text.data, '\n', text.len)
               ? "its lines end in CR alone; save it with LF or CRLF"
               : NULL;
}

void ignore_add_lines(struct pool *pool, struct ignore_rules *rules, struct bytes text)
{
    while (text.len > 0) {
        struct bytes line = bytes_take_line(&text);
        if (line.len == 0 || line.data[0] == '#')
            continue;
        line.len -= line.data[line.len - 1] == '\r';
        add_pattern(pool, rules, line.data, len_without_trailing_spaces(line.data, line.len));
    }
}

const struct ignore_rules *ignore_rules_push(struct pool *pool, const struct ignore_rules *outer,
                                             size_t base_len, struct bytes text)
{
    if (text.len == 0)
        return outer;
    struct ignore_rules *rules = pool_alloc(pool, 1, sizeof *rules);
    *rules = (struct ignore_rules){.base_len = base_len, .outer = outer};
    ignore_add_lines(pool, rules, utf8_without_bom(text));
    return rules;
}

void ignore_add_argument(struct pool *pool, struct ignore_rules *rules, const char *pattern)
{
    /* Shells complete to ./secret, and it must not quietly match nothing. */
    pattern += starts_with(pattern, "./");
    add_pattern(pool, rules, pattern, strlen(pattern));
}

static bool glob_matches(const struct ignore_rule *rule, const char *path)
{
    /* The plain ends settle most rules, at a fraction of the cost. */
    return strncmp(path, rule->glob, rule->head_len) == 0 && ends_with(path, rule->tail) &&
           path_matches(rule->glob, path);
}

enum ignore_match ignore_match(const struct ignore_rules *rules, const char *path, bool is_dir)
{
    const char *name = path_basename(path);
    for (; rules; rules = rules->outer) {
        for (size_t i = rules->count; i-- > 0;) {
            const struct ignore_rule *rule = &rules->items[i];
            if ((is_dir || !rule->needs_dir) &&
                glob_matches(rule, rule->is_anchored ? path + rules->base_len : name))
                return rule->is_negated ? MATCH_NEGATED : MATCH_PLAIN;
        }
    }
    return MATCH_NONE;
}

bool ignore_may_match_beneath(const struct ignore_rules *rules, const char *dir)
{
    dir += rules->base_len;
    size_t len = strlen(dir);
    for (size_t i = 0; i < rules->count; i++) {
        const struct ignore_rule *rule = &rules->items[i];
        bool shares_start = strncmp(rule->glob, dir, MIN(rule->head_len, len)) == 0 &&
                            (rule->head_len <= len || rule->glob[len] == '/');
        if (!rule->is_negated && (!rule->is_anchored || shares_start))
            return true;
    }
    return false;
}
