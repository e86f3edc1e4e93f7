#include "contract/lint/script.h"

#include <ctype.h>
#include <string.h>

#include "contract/lint/cursor.h"
#include "contract/lint/target.h"
#include "core/base/text.h"

enum {
    CHECKPOINT_SPACING = 32,
    BASE_BUDGET = 32 * MIB,
    BUDGET_PER_BYTE = 4,
};

struct position {
    uint32_t offset;
    uint32_t line;
    uint32_t column;
};

bool script_load(struct script *script, struct bytes source, const char *nul)
{
    script->text = "";
    if (source.len > SCRIPT_BYTES_MAX)
        return false;
    char *text = arena_alloc(&script->arena, source.len + 1);
    if (source.len > 0) {
        script->len = strnlen(source.data, source.len);
        memcpy(text, source.data, script->len);
    }
    for (size_t i = script->len; i < source.len; i++) {
        if (source.data[i])
            text[script->len++] = source.data[i];
        else if (*nul)
            text[script->len++] = *nul;
    }
    script->text = text;
    symbols_init(&script->symbols, &script->arena, 256);
    script->budget = BASE_BUDGET + BUDGET_PER_BYTE * source.len;
    return true;
}

static struct position position_at(const struct script *script, struct position from, size_t offset)
{
    struct cursor cursor = {
        {script->text, script->len}, script->language, from.offset, from.line, from.column};
    while (cursor.offset < offset)
        cursor_step(&cursor);
    return (struct position){(uint32_t)cursor.offset, cursor.line, cursor.column};
}

/* Findings come in any order, so each is counted from a checkpoint shortly before it. */
struct call_site script_site(struct script *script, unsigned rule, uint32_t at, const char *what)
{
    if (!script->checkpoints) {
        const struct cursor start =
            cursor_start((struct bytes){script->text, script->len}, script->language);
        script->checkpoints = arena_alloc(&script->arena, (script->len / CHECKPOINT_SPACING + 1) *
                                                              sizeof(struct position));
        script->checkpoints[0] = (struct position){(uint32_t)start.offset, 1, 1};
    }
    struct position *checkpoints = script->checkpoints;
    const size_t offset = MIN(at, script->len);
    while (script->last_checkpoint < offset / CHECKPOINT_SPACING) {
        const size_t i = ++script->last_checkpoint;
        checkpoints[i] = position_at(script, checkpoints[i - 1], i * CHECKPOINT_SPACING);
    }
    const struct position position =
        position_at(script, checkpoints[offset / CHECKPOINT_SPACING], offset);
    return (struct call_site){&script->rules[rule], position.line, position.column, what};
}

void script_block(struct script *script, unsigned rule, uint32_t at, const char *what)
{
    checker_block(script->checker, script_site(script, rule, at, what));
}

void script_warn(struct script *script, unsigned rule, uint32_t at, const char *what)
{
    checker_warn(script->checker, script_site(script, rule, at, what));
}

void script_call(struct script *script, uint32_t at, const char *name)
{
    if (checker_forbids_calls(script->checker))
        checker_call(script->checker, script_site(script, ANY_RULE, at, name));
}

static bool give_up(struct script *script)
{
    if (!script->has_given_up)
        script_warn(script, script->unfollowed, script->at, "this code");
    script->has_given_up = true;
    return false;
}

bool script_can_enter(struct script *script, bool is_too_deep, bool is_repeat)
{
    if (is_too_deep || (is_repeat && !script->budget))
        return give_up(script);
    return true;
}

bool script_spend(struct script *script, size_t cost)
{
    bool can_afford = cost < script->budget;
    script->budget = can_afford ? script->budget - cost : 0;
    return can_afford || give_up(script);
}

void script_spend_if_repeating(struct script *script, size_t cost)
{
    if (script->repeats > 0)
        script_spend(script, cost);
}

void branch_enter(struct script *script)
{
    struct branch *branch = ARENA_NEW(&script->arena, struct branch);
    branch->outer = script->branch;
    script->branch = branch;
}

void branch_leave(struct script *script)
{
    script->branch->is_over = true;
    script->branch = script->branch->outer;
}

bool branch_is_certain(const struct branch *branch)
{
    return !branch || !branch->is_over;
}

bool partial_is_whole(const char *text)
{
    return !strchr(text, *HOLE);
}

struct known_text partial_known(const char *text)
{
    const char *end = strchrnul(text, *HOLE);
    return (struct known_text){{text, (size_t)(end - text)}, *end == '\0'};
}

void partial_add_code_point(struct buf *out, uint32_t code_point)
{
    text_add_utf8(out, code_point == 0 || code_point > 0x10ffff ? (uint8_t)*HOLE : code_point);
}

static const char *concat(struct script *script, struct bytes first, const char *second)
{
    size_t first_len = MIN(first.len, PARTIAL_MAX);
    size_t second_len = strnlen(second, PARTIAL_MAX - first_len);
    if (!script_spend(script, first_len + second_len + sizeof(void *)))
        return HOLE;
    char *text = arena_alloc(&script->arena, first_len + second_len + sizeof HOLE);
    char *end = mempcpy(mempcpy(text, first.data, first_len), second, second_len);
    if (first_len < first.len || second[second_len])
        *end = *HOLE;
    return text;
}

const char *partial_add(struct script *script, const char *first, const char *second)
{
    return concat(script, (struct bytes){first, strnlen(first, PARTIAL_MAX + 1)}, second);
}

const char *partial_bounded(struct script *script, const char *text)
{
    return strnlen(text, PARTIAL_MAX + 1) > PARTIAL_MAX ? partial_add(script, text, "") : text;
}

const char *partial_merge(struct script *script, const char *one, const char *other)
{
    if (one == other)
        return one;
    size_t len = 0;
    while (len < PARTIAL_MAX && one[len] && one[len] == other[len])
        len++;
    if (len == 0 && (*one || *other))
        return HOLE;
    return concat(script, (struct bytes){one, len}, one[len] || other[len] ? HOLE : "");
}

static const char *without_dots(struct script *script, const char *path)
{
    if (*path != '/' || !strstr(path, "/.") || !partial_is_whole(path))
        return path;
    AUTO_BUF struct buf resolved = {0};
    path_add_resolved(&resolved, partial_known(path));
    return resolved.len > 0 ? concat(script, buf_bytes(&resolved), "") : "/";
}

const char *partial_resolve(struct script *script, const char *dir, const char *path)
{
    if (*path == '/' || *path == *HOLE)
        return without_dots(script, partial_bounded(script, path));
    const char *start = ends_with(dir, "/") ? dir : partial_add(script, dir, "/");
    return without_dots(script, partial_add(script, start, path));
}

const char *partial_in_workspace(struct script *script, const char *path)
{
    return partial_add(script, JAIL_WORKSPACE, partial_resolve(script, "/", path));
}

/* The last component of `path`, without the slashes that follow it. */
static struct bytes last_component(const char *path)
{
    const char *end = path + strlen(path);
    while (end > path && end[-1] == '/')
        end--;
    const char *start = end;
    while (start > path && start[-1] != '/')
        start--;
    return (struct bytes){start, (size_t)(end - start)};
}

const char *partial_dirname(struct script *script, const char *path)
{
    struct bytes name = last_component(path);
    size_t len = (size_t)(name.data - path);
    if (memchr(name.data, *HOLE, name.len)) /* it may hold slashes, or none */
        return concat(script, (struct bytes){path, len}, HOLE);
    if (len <= 1)
        return *path == '/' ? "/" : ".";
    return concat(script, (struct bytes){path, len - 1}, "");
}

const char *partial_basename(struct script *script, const char *path)
{
    struct bytes name = last_component(path);
    return memchr(name.data, *HOLE, name.len) ? HOLE : concat(script, name, "");
}

void partial_write(struct script *script, struct call_site site, const char *dir, const char *path)
{
    if (strcmp(dir, JAIL_WORKSPACE) != 0)
        path = partial_resolve(script, dir, path);
    checker_write(script->checker, site, partial_known(path));
}

void partial_request(struct script *script, struct call_site site, const char *url,
                     const char *method)
{
    char capitals[sizeof "UNSUBSCRIBE"] = "";
    size_t len = 0;
    for (; len < sizeof capitals - 1 && isalpha((unsigned char)method[len]); len++)
        capitals[len] = (char)toupper((unsigned char)method[len]);
    bool is_known = len > 0 && !method[len];
    checker_request(script->checker, site, partial_known(url), is_known ? capitals : NULL);
}
