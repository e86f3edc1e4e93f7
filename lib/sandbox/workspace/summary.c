#include "sandbox/workspace/summary.h"

#include "sandbox/workspace/export.h"

enum { SUMMARY_BYTES_MAX = 1024 * 1024, SUMMARY_ENTRIES_MAX = 256 };
#define HASH_MASK ((UINT64_C(1) << 52) - 1) /* to fit a frame */

struct summing {
    struct workspace_summary summary;
    struct keyed_hash content;
};

/* A sum, since order must not matter. The shifts leave no algebra by which terms could cancel. */
static void add_fingerprint(struct workspace_summary *summary, struct fingerprint fingerprint)
{
    const uint64_t terms[] = {fingerprint.entry, fingerprint.content};
    uint64_t mixed = 0;
    for (size_t i = 0; i < LEN(terms); i++) {
        mixed = (mixed ^ terms[i]) * summary->key;
        mixed ^= mixed >> 32;
    }
    summary->hash = (summary->hash + mixed) & HASH_MASK;
}

static bool begin(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct summing *summing = context;
    summing->content = (struct keyed_hash){summing->summary.key};
    return !entry->withheld;
}

static bool add(void *context, struct bytes content, struct error *err)
{
    (void)err;
    keyed_hash_add(&((struct summing *)context)->content, content);
    return true;
}

static bool finish(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct summing *summing = context;
    const struct fingerprint fingerprint = {
        hash_of_entry(summing->summary.key, entry->path, entry->kind == ENTRY_LINK, entry->size),
        keyed_hash_end(&summing->content)};
    if (entry->kind != ENTRY_DIR)
        add_fingerprint(&summing->summary, fingerprint);
    return true;
}

struct workspace_summary workspace_summarize(int workspace)
{
    const struct export_request request = {true, .max_bytes = SUMMARY_BYTES_MAX,
                                           .max_count = SUMMARY_ENTRIES_MAX};
    struct summing summing = {{hash_key_new()}};
    struct archive_reader reader = {&request, {begin, add, finish, &summing}};
    return export_dir(workspace, &reader, &(struct error){0}) ? summing.summary
                                                              : (struct workspace_summary){0};
}

bool summary_matches(struct workspace_summary summary, const struct files *files)
{
    struct workspace_summary expected = {summary.key};
    for (size_t i = 0; summary.key && i < files->count; i++)
        if (files->items[i].kind != FILE_DIR)
            add_fingerprint(&expected, fingerprint_of(summary.key, &files->items[i]));
    return summary.key && expected.hash == summary.hash;
}
