#include "run/changes/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/json/json.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "run/changes/layer.h"

struct step_place step_place_open(int root, const struct journal *journal, size_t number)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = journal->steps.items[number].path;
    struct step_place place = {.name = path_basename(path)};
    (void)snprintf(place.temporary, sizeof place.temporary, ".sbx-%.26s-%zu", journal->id, number);
    place.dir = dir_open(root, path_dirname(&pool, path), 0);
    return place;
}

void step_place_close(struct step_place *place)
{
    fd_close(&place->dir);
}

int64_t fingerprint_at(int dir, const char *name)
{
    struct stat info;
    if (!layer_stat(dir, name, &info))
        return -1;
    if (!info.st_mode)
        return 0;
    const uint64_t facts[] = {info.st_ino, info.st_mode, (uint64_t)info.st_size,
                              (uint64_t)info.st_mtim.tv_sec, (uint64_t)info.st_mtim.tv_nsec};
    uint64_t sum = 0;
    for (size_t i = 0; i < LEN(facts); i++) {
        sum = (sum ^ facts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    if (S_ISDIR(info.st_mode)) {
        AUTO_DIR DIR *listing = dir_open_at(dir, name);
        for (const char *entry; listing && (entry = dir_next(listing));)
            sum += (uint64_t)fingerprint_at(dirfd(listing), entry);
        if (!listing || errno != 0)
            return -1;
    }
    return (int64_t)(sum & DOC_INTEGER_MAX) | 1;
}

/* One call, which overwrites nothing. */
static bool swap(const struct step_place *place, bool has_target, bool has_temporary)
{
    const char *from = has_temporary ? place->temporary : place->name;
    const char *to = has_temporary ? place->name : place->temporary;
    return renameat2(place->dir, from, place->dir, to,
                     has_target && has_temporary ? RENAME_EXCHANGE : RENAME_NOREPLACE) == 0;
}

bool step_swap(const struct step_place *place, const struct apply_step *step)
{
    if (!swap(place, step->before, step->after))
        return false;
    const int64_t moved = fingerprint_at(place->dir, place->temporary);
    errno = ESTALE;
    return moved == step->before;
}

static bool undo(const struct step_place *place, const struct apply_step *step, bool *is_kept)
{
    const int64_t target = fingerprint_at(place->dir, place->name);
    const int64_t temporary = fingerprint_at(place->dir, place->temporary);
    if (target < 0 || temporary < 0)
        return false;
    if (target == step->before || temporary == step->after)
        return true;
    if (target == step->after)
        return (!target && !temporary) || swap(place, target, temporary);
    *is_kept = temporary != 0;
    return true;
}

bool step_may_empty(int parent, int dir)
{
    struct stat outer;
    struct stat inner;
    if (geteuid() != 0)
        return true;
    if (fstat(parent, &outer) != 0 || fstat(dir, &inner) != 0)
        return false;
    const bool only_root_writes = outer.st_uid == 0 && !(outer.st_mode & (S_IWGRP | S_IWOTH));
    return only_root_writes || outer.st_uid == inner.st_uid;
}

static bool is_gone(int cause)
{
    return cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
}

static bool settle_step(struct pool *pool, const struct journal *journal, int root, size_t number,
                        struct strings *kept)
{
    const struct apply_step *step = &journal->steps.items[number];
    AUTO_PLACE struct step_place place = step_place_open(root, journal, number);
    bool is_kept = false;
    if (place.dir < 0)
        return is_gone(errno);
    if (journal->phase == APPLY_SWAPPING && !undo(&place, step, &is_kept))
        return false;
    if (is_kept)
        strings_add(pool, kept, path_join(pool, path_dirname(pool, step->path), place.temporary));
    return is_kept || faccessat(place.dir, place.temporary, F_OK, AT_SYMLINK_NOFOLLOW) != 0 ||
           dir_remove_if(place.dir, place.temporary, step_may_empty);
}

bool journal_settle(struct pool *pool, const struct state *state, const struct journal *journal,
                    int root, struct strings *kept, struct error *err)
{
    bool ok = true;
    for (size_t i = journal->steps.count; journal->phase != APPLY_UNRECORDED && i-- > 0;)
        if (!settle_step(pool, journal, root, i, kept))
            ok = fail_errno(err, REASON_STATE, "cannot %s %.300s/%.300s",
                            journal->phase == APPLY_SWAPPING ? "restore" : "clean up beside",
                            journal->root, journal->steps.items[i].path);
    for (size_t i = 0; journal->phase == APPLY_DONE && i < journal->removed_dirs.count; i++) {
        const char *path = journal->removed_dirs.items[i];
        AUTO_FD int dir = dir_open(root, path_dirname(pool, path), 0);
        (void)unlinkat(dir, path_basename(path), AT_REMOVEDIR); /* it may hold ignored files */
    }
    if (ok && journal->phase == APPLY_SWAPPING)
        (void)syncfs(root);
    if (ok)
        journal_remove(state, journal);
    return ok;
}

bool journal_recover(struct pool *pool, const struct state *state, const struct journal *journal,
                     const char **outcome, struct error *err)
{
    struct strings kept = {0};
    AUTO_FD int root = journal->root ? open(journal->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    *outcome = NULL;
    if (journal->root && root < 0 && !is_gone(errno))
        return fail_errno(err, REASON_STATE, "cannot open %s", journal->root);
    if (root < 0) {
        journal_remove(state, journal);
        return true;
    }
    if (!journal_settle(pool, state, journal, root, &kept, err))
        return false;
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "an interrupted --apply in %s was %s; its patch is %s", journal->root,
               journal->phase == APPLY_DONE ? "finished" : "undone", journal->patch);
    if (kept.count > 0) {
        buf_add_text(&text, "; files that were edited since stay as they are, with the originals "
                            "beside them: ");
        text_add_names(&text, &kept, 10);
    }
    *outcome = buf_keep(&text, pool).data;
    return true;
}
