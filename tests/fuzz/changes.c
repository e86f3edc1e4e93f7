/* What is read to make a patch, to save commits and to undo an --apply. */
#include "fuzzer.h"
#include "run/changes/git_names.h"
#include "run/changes/journal.h"
#include "run/changes/line_diff.h"
#include "run/changes/refs.h"

/* A NUL parts the two texts. */
static void try_diff(struct pool *pool, struct bytes input)
{
    const struct bytes before = bytes_of(input.data);
    const size_t used = MIN(before.len + 1, input.len);
    const struct bytes after = {input.data + used, input.len - used};
    const struct edits edits = line_diff(pool, before, after);
    AUTO_BUF struct buf made = {0};
    const char *at = before.data;
    for (size_t i = 0; i < edits.count; i++) {
        const struct edit *edit = &edits.items[i];
        require(edit->removed.data >= at, "the edits are in order");
        require((edit->removed.data == before.data || edit->removed.data[-1] == '\n') &&
                    (edit->added.data == after.data || edit->added.data[-1] == '\n'),
                "an edit starts with a line");
        buf_add(&made, at, (size_t)(edit->removed.data - at));
        buf_add(&made, edit->added.data, edit->added.len);
        at = edit->removed.data + edit->removed.len;
    }
    buf_add_text(&made, at);
    require(is_same_bytes(buf_bytes(&made), after), "the edits make the second text");
}

static void try_refs(struct pool *pool, struct bytes input)
{
    struct pairs refs = {0};
    refs_parse_packed(pool, input, &refs);
    refs_parse_stash_log(pool, input, &refs);
    for (size_t i = 0; i < refs.count; i++)
        require(!strpbrk(refs.items[i].name, " \n") && strlen(refs.items[i].value) >= 40,
                "a ref is one line of packed-refs");
}

static void try_journal(struct pool *pool, struct bytes input)
{
    struct journal journal = {0};
    if (!journal_parse(pool, input, &journal, &(struct error){0}))
        return;
    for (size_t i = 0; i < journal.steps.count; i++) {
        const char *framed = pool_printf(pool, "/%s/", journal.steps.items[i].path);
        require(!strstr(framed, "/../") && !strcasestr(framed, "/.git/"),
                "a step stays in the directory, and out of .git");
    }
}

static void try_name(struct pool *pool, struct bytes input)
{
    const bool is_refused = git_refuses_path(input.data, true);
    require(is_refused || !strcasestr(pool_printf(pool, "/%s/", input.data), "/.git/"),
            ".git is refused in any case");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct target targets[] = {
        {'d', try_diff}, {'r', try_refs}, {'j', try_journal}, {'n', try_name}};
    return try_target(targets, LEN(targets), data, len);
}
