/* Mounts the overlays, in a root that is otherwise complete. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/inside.h"

/* It gets mode 0 on the read-only root, so the program has no way in. */
#define LAYERS_PATH "/.sbx/layers"

/* Without xino, since node keeps an inode's number in a double. */
static const char options[] = "userxattr,xino=off,lowerdir=mask:host,upperdir=upper,workdir=work";

/* Root's come from the runner, which alone can map their owner. */
bool overlays_open_sources(struct inside *inside)
{
    const struct names paths = inside->spec->overlays.paths;
    for (size_t i = 0; i < paths.count && inside->user_order == ORDER_KEEP_USER; i++) {
        inside->subject = paths.items[i];
        inside->overlays.lowers[i] = mount_clone(AT_FDCWD, paths.items[i]);
        if (inside->overlays.lowers[i] < 0)
            return false;
    }
    return true;
}

/* The mask was made for the directory that the runner has open. */
static bool take_lower(struct inside *inside, size_t at, int runners)
{
    struct stat own, expected;
    int *lower = &inside->overlays.lowers[at];
    if (inside->user_order == ORDER_CHANGE_USER) {
        *lower = runners;
        return true;
    }
    AUTO_FD int given = runners;
    errno = ESTALE;
    return fstat(*lower, &own) == 0 && fstat(given, &expected) == 0 &&
           stat_is_same_file(&own, &expected);
}

static bool receive(struct inside *inside, struct bytes *mask)
{
    const struct jail_overlays *overlays = &inside->spec->overlays;
    const size_t count = overlays->paths.count;
    struct passed_fds passed;
    if (fds_receive(overlays->socket, (struct iovec){&mask->len, sizeof mask->len}, MSG_DONTWAIT,
                    &passed) < 0)
        return false;
    errno = EMFILE;
    if (passed.count != count + 1)
        return false;
    AUTO_FD int file = passed.items[count];
    for (size_t i = 0; i < count; i++)
        if (!take_lower(inside, i, passed.items[i]))
            return false;
    mask->data = mmap(NULL, mask->len + 1, PROT_READ, MAP_PRIVATE, file, 0);
    return mask->data != MAP_FAILED;
}

static bool enter_layers(size_t at)
{
    static const char *const names[] = {"host", "mask", "upper", "work"};
    char path[sizeof LAYERS_PATH + 24];
    (void)snprintf(path, sizeof path, LAYERS_PATH "/%zu", at);
    if (!make_dir(AT_FDCWD, path) || chdir(path) != 0)
        return false;
    for (size_t i = 0; i < LEN(names); i++)
        if (mkdir(names[i], 0700) != 0)
            return false;
    return true;
}

static bool write_mask(struct inside *inside, size_t at, struct bytes mask)
{
    const int lower = inside->overlays.lowers[at];
    AUTO_FD int layer = open("mask", O_PATH | O_CLOEXEC);
    for (struct mask_entry entry; mask_take_entry(&mask, &entry);)
        if (entry.overlay == at && entry.kind != MASK_READ_ONLY &&
            !mask_write_entry(lower, layer, &entry))
            return false;
    return true;
}

/* A file that has gone needs no protection. */
static bool make_read_only(int top, const char *path)
{
    const struct open_how how = {O_PATH | O_CLOEXEC, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    AUTO_FD int file = (int)syscall(SYS_openat2, top, path, &how, sizeof how);
    if (file < 0)
        return true;
    AUTO_FD int tree = mount_clone(top, path);
    return tree >= 0 && mount_make_read_only(tree) && mount_attach(tree, top, path);
}

static bool finish_overlay(struct inside *inside, size_t at, struct bytes mask)
{
    struct stat info;
    AUTO_FD int top = open(inside->spec->overlays.paths.items[at], O_PATH | O_CLOEXEC);
    if (top < 0 || fstat(top, &info) != 0)
        return false;
    inside->overlays.devices[inside->overlays.count++] = info.st_dev;
    for (struct mask_entry entry; mask_take_entry(&mask, &entry);)
        if (entry.overlay == at && entry.kind == MASK_READ_ONLY && !make_read_only(top, entry.path))
            return false;
    return true;
}

/* The runner gets a mount of its own, which stays writable. */
static bool mount_overlay(struct inside *inside, size_t at, struct bytes mask, int *upper)
{
    const char *path = inside->subject = inside->spec->overlays.paths.items[at];
    AUTO_FD int lower = inside->overlays.lowers[at];
    if (!enter_layers(at))
        return false;
    /* Without these overlayfs would mount all the same, and then fail to remove directories. */
    if (setxattr("work", "user.sbx", "", 0, 0) != 0) {
        report_send(inside, failure_report(JAIL_STEP_XATTR, path, errno), NULL, 0);
        return false;
    }
    AUTO_FD int own_mount = mount_clone(AT_FDCWD, "upper");
    *upper = openat(own_mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *upper >= 0 && mask_copy_attributes(lower, *upper) && write_mask(inside, at, mask) &&
           mount_attach(lower, AT_FDCWD, "host") && make_dir(AT_FDCWD, path) &&
           mount("sandbox", path, "overlay", MS_NOSUID | MS_NODEV, options) == 0 &&
           umount2("host", MNT_DETACH) == 0 && finish_overlay(inside, at, mask);
}

bool overlays_mount(struct inside *inside)
{
    const struct jail_overlays *overlays = &inside->spec->overlays;
    const size_t count = overlays->paths.count;
    if (count == 0)
        return true;
    AUTO_FD int socket = overlays->socket;
    struct bytes mask = {0};
    int uppers[OVERLAYS_MAX];
    inside->subject = overlays->paths.items[0];
    inside->overlays.memory_bytes = overlays->memory_bytes;
    if (!receive(inside, &mask))
        return false;
    for (size_t i = count; i-- > 0;)
        if (!mount_overlay(inside, i, mask, &uppers[i]))
            return false;
    (void)munmap((void *)mask.data, mask.len + 1);
    char byte = 0;
    if (!fds_send(socket, (struct iovec){&byte, 1}, uppers, count))
        return false;
    for (size_t i = 0; i < count; i++)
        fd_close(&uppers[i]);
    return chdir("/") == 0 && chmod(LAYERS_PATH, 0) == 0;
}
