/* The package cache. */
#include <errno.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"
#include "run/install/cache.h"

static enum due_reason why_due(const struct reaper *reaper, const struct cache_entry *entry)
{
    if (!entry->is_finished)
        return DUE_ORPHANED;
    if (reaper->drops_packages)
        return DUE_UNWANTED;
    return unix_ms() > entry->used_at_ms + entry->tree.ttl_ms ? DUE_EXPIRED : NOT_DUE;
}

static void tree_reap(const struct reaper *reaper, const struct package_cache *cache,
                      const struct cache_entry *entry, const struct pairs *requests)
{
    const char *name = entry->tree.name;
    const struct reaped tree = {"packages", name, why_due(reaper, entry),
                                .tenant_id = entry->tree.tenant_id};
    if (!tree.reason || !is_selected(reaper, tree.tenant_id, NULL))
        return;
    if (reaper->is_dry_run) {
        if (tree.reason == DUE_UNWANTED || cache_is_unused(cache, name))
            report(reaper, tree, OUTCOME_DUE, NULL);
    } else if (cache_remove(cache, name)) {
        report(reaper, tree, OUTCOME_GONE, NULL);
    } else if (errno != EWOULDBLOCK) {
        report(reaper, tree, OUTCOME_FAILED, strerror(errno));
    } else if (tree.reason == DUE_UNWANTED) {
        (void)cache_forget_requests(cache, requests, name);
        report(reaper, tree, OUTCOME_STOPPED,
               "a run has it, so it stays on disk, but the next run asks the mirror");
    }
}

void packages_reap(const struct reaper *reaper)
{
    AUTO_POOL struct pool pool = {0};
    struct package_cache cache;
    if (!cache_open(&pool, &reaper->state, false, &cache) && errno == ENOENT)
        return;
    AUTO_FD int lock = cache.fd < 0 ? -1 : cache_lock(&cache, NULL, steady_ms() + reaper->wait_ms);
    struct cache_listing listing;
    if (lock < 0 || !cache_list(&cache, &listing)) {
        report(reaper, (struct reaped){"folder", PACKAGE_CACHE_DIR}, OUTCOME_FAILED,
               errno == ETIME ? "a runner keeps it locked" : strerror(errno));
        return;
    }
    for (size_t i = 0; i < listing.trees.count; i++)
        tree_reap(reaper, &cache, &listing.trees.items[i], &listing.requests);
    if (!reaper->is_dry_run)
        (void)cache_forget_requests(&cache, &listing.requests, NULL);
}
