#include "contract/lint/script/script.h"

#include <string.h>

#include "contract/lint/cursor.h"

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
static struct position checkpoint(struct script *script, size_t index)
{
    if (!script->checkpoints.items) {
        struct cursor start =
            cursor_start((struct bytes){script->text, script->len}, script->language);
        script->checkpoints.items = arena_alloc(
            &script->arena, (script->len / CHECKPOINT_SPACING + 1) * sizeof(struct position));
        script->checkpoints.items[script->checkpoints.count++] =
            (struct position){(uint32_t)start.offset, 1, 1};
    }
    struct position *checkpoints = script->checkpoints.items;
    for (size_t i = script->checkpoints.count; i <= index; i = ++script->checkpoints.count)
        checkpoints[i] = position_at(script, checkpoints[i - 1], i * CHECKPOINT_SPACING);
    return checkpoints[index];
}

struct call_site script_site(struct script *script, unsigned rule, uint32_t at, const char *what)
{
    size_t offset = MIN(at, script->len);
    struct position position =
        position_at(script, checkpoint(script, offset / CHECKPOINT_SPACING), offset);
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
