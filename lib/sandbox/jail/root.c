/* The sandbox's root: one tmpfs, read-only but for the writable places, which share its size.
 * It is built in the working directory, so paths here are used without their first slash. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/jail/inside.h"

const char *const writable_places[] = {JAIL_WORKSPACE, JAIL_HOME, "/tmp", "/dev/shm"};

static const unsigned long disk_flags = MS_NOSUID | MS_NODEV;
static const unsigned long proc_flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;

bool root_make_disk(struct inside *inside)
{
    /* Any directory will do as a place to build, now that the sources are open. */
    static const char staging[] = "/dev";
    /* Room for the largest session. Only a tmpfs that has bounds can be given the real ones. */
    if (mount("sandbox", staging, "tmpfs", disk_flags, "mode=755,size=1t,nr_inodes=4m") != 0 ||
        chdir(staging) != 0)
        return false;
    for (size_t i = 0; i < LEN(writable_places); i++)
        if (!make_dir(AT_FDCWD, writable_places[i] + 1))
            return false;
    /* Opened before the workspace is mounted over, so it stays on the read-only root. */
    inside->inputs_fd = open(&JAIL_WORKSPACE[1], O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < LEN(writable_places); i++)
        if (mount(writable_places[i] + 1, writable_places[i] + 1, NULL, MS_BIND, NULL) != 0)
            return false;
    /* Covered in turn, so that nothing which is mounted in the workspace shows in an export. */
    inside->disk_fd = open(&JAIL_WORKSPACE[1], O_PATH | O_CLOEXEC);
    return inside->inputs_fd >= 0 && inside->disk_fd >= 0 && chmod("tmp", 01777) == 0 &&
           mount(&JAIL_WORKSPACE[1], &JAIL_WORKSPACE[1], NULL, MS_BIND, NULL) == 0;
}

/* The kernel's command line and the user's key names are the host's business. */
static bool mask_proc(void)
{
    static const char *const masked[] = {"proc/cmdline", "proc/keys"};
    for (size_t i = 0; i < LEN(masked); i++)
        if (mount("dev/null", masked[i], NULL, MS_BIND, NULL) != 0 && errno != ENOENT)
            return false;
    return true;
}

static bool mount_proc(struct inside *inside, const char *options)
{
    if (mount("proc", "proc", "proc", proc_flags, options) != 0)
        return false;
    if (inside->proc_fd < 0)
        inside->proc_fd = open("proc", O_PATH | O_CLOEXEC);
    return inside->proc_fd >= 0;
}

bool root_mount_proc(struct inside *inside)
{
    inside->proc_fd = -1;
    if (!make_dir(AT_FDCWD, "proc") ||
        (inside->spec->is_sampled && (!mount_proc(inside, "") || umount2("proc", MNT_DETACH) != 0)))
        return false;
    /* The program's hides init, whose command line is the runner's. */
    return mount_proc(inside, "hidepid=ptraceable") && mask_proc();
}

bool root_mount_open_proc(void)
{
    return mount("proc", "proc", "proc", proc_flags, NULL) == 0 && mask_proc();
}

bool root_mount_terminals(void)
{
    return make_dir(AT_FDCWD, "dev/pts") &&
           mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                 "newinstance,ptmxmode=0666,mode=620,max=32") == 0;
}

/* Landlock lets no queue be opened unless a rule names their file system. */
bool root_mount_queues(void)
{
    return make_dir(AT_FDCWD, &QUEUES_PATH[1]) &&
           (mount("mqueue", &QUEUES_PATH[1], "mqueue", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) ==
                0 ||
            errno == ENODEV);
}

/* It also makes the mount at `path` writable. */
static bool remount_disk(const char *path, uint64_t blocks, uint64_t inodes)
{
    char options[80];
    (void)snprintf(options, sizeof options, "nr_blocks=%" PRIu64 ",nr_inodes=%" PRIu64,
                   MAX(blocks, 1), inodes); /* 0 would be no bound */
    return mount(NULL, path, NULL, MS_REMOUNT | disk_flags, options) == 0;
}

bool root_resize(int64_t blocks, int64_t inodes)
{
    return remount_disk("/tmp", (uint64_t)blocks, (uint64_t)inodes);
}

static bool bound_disk(const struct jail_spec *spec)
{
    struct statfs disk;
    if (statfs(".", &disk) != 0)
        return false;
    uint64_t block = (uint64_t)disk.f_bsize;
    uint64_t blocks = disk.f_blocks - disk.f_bfree + (uint64_t)spec->workspace_bytes / block;
    uint64_t inodes = disk.f_files - disk.f_ffree + (uint64_t)spec->workspace_files;
    return remount_disk(".", blocks, inodes);
}

bool root_seal(struct inside *inside)
{
    return bound_disk(inside->spec) &&
           mount(NULL, ".", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | disk_flags, NULL) == 0;
}

/* The kernel moves the program's root too. */
bool root_enter(void)
{
    return syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
           chdir("/") == 0;
}
