/* The runner's side. */
#include "sandbox/jail/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/packet.h"
#include "sandbox/jail/overlay_inside.h"

static int end_at_once(void *unused)
{
    (void)unused;
    return 0;
}

/* Only a process can make a user namespace. This one has ended already, and keeps its namespace
 * until it is reaped. */
static pid_t make_namespace_holder(void)
{
    _Alignas(16) char stack[16 * KIB];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = clone(end_at_once, stack + sizeof stack,
                            CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static bool write_map(pid_t holder, const char *file, unsigned on_disk, unsigned host_id)
{
    char path[48];
    char line[48];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", holder, file);
    (void)snprintf(line, sizeof line, "%u %u 1", on_disk, host_id);
    return file_write_text(AT_FDCWD, path, line);
}

static int open_mapping(const struct stat *owned, unsigned host_id)
{
    const pid_t holder = make_namespace_holder();
    if (holder < 0)
        return -1;
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/ns/user", holder);
    const int namespace = write_map(holder, "uid_map", owned->st_uid, host_id) &&
                                  write_map(holder, "gid_map", owned->st_gid, host_id)
                              ? open(path, O_RDONLY | O_CLOEXEC)
                              : -1;
    const int cause = errno;
    (void)waitpid(holder, NULL, __WALL);
    errno = cause;
    return namespace;
}

int overlay_map_owner(int dir, unsigned host_id)
{
    struct stat info;
    AUTO_FD int mapping = fstat(dir, &info) == 0 ? open_mapping(&info, host_id) : -1;
    if (mapping < 0)
        return -1;
    AUTO_FD int tree =
        (int)syscall(SYS_open_tree, dir, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    const struct mount_attr change = {
        .attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
        .propagation = MS_PRIVATE,
        .userns_fd = (unsigned)mapping,
    };
    return tree >= 0 &&
                   syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &change, sizeof change) == 0
               ? fd_take(&tree)
               : -1;
}

bool overlay_send(int socket, const struct mask *mask, const int lowers[], size_t count)
{
    AUTO_BUF struct buf all = {0};
    for (size_t i = 0; i < mask->count; i++) {
        const struct mask_entry *entry = &mask->items[i];
        const struct mask_record record = {entry->kind, entry->overlay, strlen(entry->path) + 1,
                                           entry->content.len};
        buf_add(&all, &record, sizeof record);
        buf_add(&all, entry->path, record.path_size);
        buf_add(&all, entry->content.data ?: "", record.content_len);
    }
    AUTO_FD int file = memfd_create("mask", MFD_CLOEXEC);
    int fds[OVERLAYS_MAX + 1];
    memcpy(fds, lowers, count * sizeof *fds);
    fds[count] = file;
    return file >= 0 && fd_write_all(file, all.data, all.len) &&
           fds_send(socket, (struct iovec){&all.len, sizeof all.len}, fds, count + 1);
}

bool overlay_receive_uppers(int socket, int uppers[], size_t count)
{
    char byte;
    struct passed_fds passed;
    if (fds_receive(socket, (struct iovec){&byte, 1}, MSG_DONTWAIT, &passed) < 0)
        return false;
    for (size_t i = 0; i < passed.count; i++)
        if (passed.count == count)
            uppers[i] = passed.items[i];
        else
            fd_close(&passed.items[i]);
    errno = EMFILE;
    return passed.count == count;
}
