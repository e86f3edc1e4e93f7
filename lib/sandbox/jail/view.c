/* Puts the view into the root. That is init's working directory, so paths here are used without
 * their first slash. */
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "sandbox/jail/inside.h"

/* Mounts as descriptors. libc has wrappers only from 2.36, and before that its header and the
 * kernel's cannot be used together. This is a detached copy of what is at and beneath `path`. */
int mount_clone(int dir, const char *path)
{
    return (int)syscall(SYS_open_tree, dir, path,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
}

/* Sets `flags` throughout, and shuts out what the host mounts there later. */
static bool mount_restrict(int tree, uint64_t flags)
{
    const struct mount_attr change = {.attr_set = flags, .propagation = MS_PRIVATE};
    return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                   sizeof change) == 0;
}

bool mount_make_read_only(int tree)
{
    return mount_restrict(tree, MOUNT_ATTR_RDONLY);
}

bool mount_attach(int tree, int dir, const char *path)
{
    return syscall(SYS_move_mount, tree, "", dir, path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool root_open_sources(struct inside *inside)
{
    const struct view *view = &inside->spec->view;
    for (struct view_entry *entry = view->items; entry < view->items + view->count; entry++) {
        if (entry->kind == VIEW_LINK || entry->kind == VIEW_TEXT || entry->kind == VIEW_DIR)
            continue;
        inside->subject = entry->source;
        entry->tree_fd = mount_clone(AT_FDCWD, entry->source);
        if (entry->tree_fd < 0 && entry->kind == VIEW_BIND_IF_THERE &&
            (errno == ENOENT || errno == EACCES))
            continue;
        uint64_t flags = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID |
                         (entry->kind == VIEW_DEVICE ? 0 : MOUNT_ATTR_NODEV);
        if (entry->tree_fd < 0 || !mount_restrict(entry->tree_fd, flags))
            return false;
    }
    return true;
}

/* Elsewhere a file that is in the way is the contract's, and must not be hidden. */
static bool may_cover(const char *path)
{
    return starts_with(path, "/etc/") || starts_with(path, "/usr/") || starts_with(path, "/sys/");
}

static bool make_mount_point(int tree, const char *path)
{
    struct stat info;
    if (fstat(tree, &info) != 0)
        return false;
    if (S_ISDIR(info.st_mode))
        return make_dir(AT_FDCWD, path);
    AUTO_FD int file = make_file(AT_FDCWD, path, 0444);
    return file >= 0;
}

static bool attach_tree(const struct view_entry *entry)
{
    const char *path = entry->path + 1;
    AUTO_FD int tree = entry->tree_fd;
    /* Most of those mount points have come with the cache. */
    bool is_attached = may_cover(entry->path) && mount_attach(tree, AT_FDCWD, path);
    if (!is_attached)
        is_attached = make_mount_point(tree, path) && mount_attach(tree, AT_FDCWD, path);
    /* Better a refusal that names the path than a program that cannot read it. */
    return is_attached &&
           (entry->kind != VIEW_BIND || access(path, R_OK) == 0 || access(path, X_OK) == 0);
}

static bool write_new(const char *path, struct bytes content)
{
    AUTO_FD int fd = make_file(AT_FDCWD, path, 0644);
    return fd >= 0 && fd_write_all(fd, content.data, content.len);
}

static bool write_or_cover(const char *path, struct bytes content)
{
    static const char staged[] = "staged";
    if (write_new(path + 1, content))
        return true;
    if (errno != EEXIST || !may_cover(path) || !write_new(staged, content))
        return false;
    AUTO_FD int tree = mount_clone(AT_FDCWD, staged);
    return tree >= 0 && mount_make_read_only(tree) && mount_attach(tree, AT_FDCWD, path + 1) &&
           unlink(staged) == 0;
}

static bool attach(const struct view_entry *entry)
{
    if (entry->kind == VIEW_LINK)
        return make_link(AT_FDCWD, entry->path + 1, entry->source);
    if (entry->kind == VIEW_DIR)
        return make_dir(AT_FDCWD, entry->path + 1);
    if (entry->kind != VIEW_TEXT)
        return entry->tree_fd < 0 || attach_tree(entry);
    return write_or_cover(entry->path,
                          (struct bytes){entry->source, entry->size ?: strlen(entry->source)});
}

static bool attach_part(struct inside *inside, bool is_in_workspace)
{
    const struct view *view = &inside->spec->view;
    for (size_t i = 0; i < view->count; i++) {
        inside->subject = view->items[i].path;
        const bool is_beneath = path_beneath(inside->subject, JAIL_WORKSPACE) != NULL;
        if (is_beneath == is_in_workspace && !attach(&view->items[i]))
            return false;
    }
    return true;
}

/* A runtime may lie in the host's /workspace. That part waits for the run's files, which must not
 * be written through its links. */
bool root_attach_view(struct inside *inside)
{
    return attach_part(inside, false);
}

bool root_finish_view(struct inside *inside)
{
    if (!attach_part(inside, true))
        return false;
    const struct files *files = &inside->message.run.root_files;
    for (size_t i = 0; i < files->count; i++) {
        inside->subject = files->items[i].path;
        if (!write_or_cover(files->items[i].path, files->items[i].content))
            return false;
    }
    return root_write_links(inside);
}

/* A mode could be changed back, so each input is a mount, from the root that is now read-only. */
bool root_protect_inputs(struct inside *inside)
{
    const struct files *inputs = &inside->message.run.inputs;
    AUTO_FD int workspace = open(&JAIL_WORKSPACE[1], O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].kind != FILE_PLAIN)
            continue;
        inside->subject = inputs->items[i].path;
        AUTO_FD int tree = mount_clone(inside->inputs_fd, inside->subject);
        if (tree < 0 || !mount_attach(tree, workspace, inside->subject))
            return false;
    }
    return true;
}
