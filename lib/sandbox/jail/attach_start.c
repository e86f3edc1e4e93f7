/* A supervisor, from its fork until its command runs. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/gvisor.h"
#include "core/os/privilege.h"
#include "sandbox/jail/attach_supervisor.h"

static struct attach_supervisor *supervisor_of(struct inside *inside)
{
    return (struct attach_supervisor *)inside;
}

void attach_set_title(int proc_fd, const char *title)
{
    enum { STATE_FIELD = 3, ARG_START_FIELD = 48 };
    char stat[2048];
    char *at = file_read_text(proc_fd, "self/stat", stat, sizeof stat) ? strrchr(stat, ')') : NULL;
    for (int field = STATE_FIELD; at && field <= ARG_START_FIELD; field++)
        at = strchr(at + 1, ' ');
    (void)prctl(PR_SET_NAME, title, 0UL, 0UL, 0UL);
    if (!at)
        return;
    char *next;
    const uint64_t start = strtoull(at, &next, 10);
    if (start == (uintptr_t)program_invocation_name) /* strncpy fills the rest with NULs */
        (void)strncpy(program_invocation_name, title, strtoull(next, NULL, 10) - start - 1);
}

static bool receive_all(int channel, void *data, size_t len)
{
    errno = EPROTO;
    return recv(channel, data, len, MSG_WAITALL) == (ssize_t)len;
}

/* They stay in `pending_input`, which is not needed until the command runs. */
static bool take_words(struct attach_supervisor *supervisor, size_t len)
{
    const struct attach_start *start = &supervisor->start;
    const char *at = supervisor->pending_input.data;
    const char *const end = at + len;
    const char **word = supervisor->words;
    struct jail_run *run = &supervisor->inside.message.run;
    run->argv = (struct strings){word, start->argument_count};
    run->env = (struct strings){word + run->argv.count + 1, start->variable_count};
    for (size_t i = 0; i < run->argv.count + run->env.count; i++) {
        const char *word_end = memchr(at, '\0', (size_t)(end - at));
        if (!word_end)
            return false;
        word[i + (i >= run->argv.count)] = at;
        at = word_end + 1;
    }
    return true;
}

static bool receive_start(struct inside *inside)
{
    struct attach_supervisor *supervisor = supervisor_of(inside);
    const int channel = supervisor->channel;
    struct attach_start *start = &supervisor->start;
    struct attach_head head;
    return fcntl(channel, F_SETFL, 0) == 0 && receive_all(channel, &head, sizeof head) &&
           head.type == ATTACH_START && head.len > sizeof *start &&
           head.len <= ATTACH_PAYLOAD_MAX && receive_all(channel, start, sizeof *start) &&
           start->argument_count > 0 &&
           (uint64_t)start->argument_count + start->variable_count <= ATTACH_WORDS_MAX &&
           receive_all(channel, supervisor->pending_input.data, head.len - sizeof *start) &&
           take_words(supervisor, head.len - sizeof *start);
}

/* gVisor has no openat2(2). This fails as RESOLVE_BENEATH and RESOLVE_NO_SYMLINKS do. */
static int open_name_by_name(char *path, int flags)
{
    AUTO_FD int fd = *path == '/' ? -1 : open(".", O_RDONLY | O_DIRECTORY);
    errno = EXDEV;
    char *rest;
    for (char *name = strtok_r(path, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_FD int dir = fd_take(&fd);
        errno = EXDEV;
        fd = strcmp(name, "..") == 0 ? -1 : openat(dir, name, flags | O_NOFOLLOW);
    }
    return fd_take(&fd);
}

/* As much of it as is there now, since a log may grow for ever. */
static bool open_file(struct inside *inside)
{
    struct attach_supervisor *supervisor = supervisor_of(inside);
    const struct open_how how = {O_RDONLY | O_NONBLOCK | O_NOCTTY, 0,
                                 RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    struct stat info;
    char *path = supervisor->pending_input.data; /* the first word */
    supervisor->outputs[0] = kernel_is_gvisor()
                                 ? open_name_by_name(path, (int)how.flags)
                                 : (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (supervisor->outputs[0] < 0 || fstat(supervisor->outputs[0], &info) != 0)
        return false;
    supervisor->file_left = info.st_size;
    errno = S_ISDIR(info.st_mode) ? EISDIR : ENXIO;
    return S_ISREG(info.st_mode);
}

/* The two have one uid, so only a Landlock domain keeps the program from the command's memory and
 * descriptors. */
static bool require_landlock(struct inside *inside)
{
    errno = ENOSYS;
    return inside->spec->landlock_abi > 0;
}

/* The program's /proc would hide it from the command, and its /dev/pts would show it the pty. */
static bool make_own_mounts(struct inside *inside)
{
    return inside->is_in_pod ||
           (unshare(CLONE_NEWNS) == 0 && root_mount_open_proc() && root_mount_terminals());
}

static bool leave_proxy(struct inside *inside)
{
    return supervisor_of(inside)->shares_network || isolate_network(inside);
}

/* A pod has only the one that its agent opened before there was a program. */
static bool open_terminal(struct attach_supervisor *supervisor)
{
    int *terminal = supervisor->terminal;
    if (!supervisor->inside.is_in_pod && !attach_open_terminal(terminal))
        return false;
    if (fcntl(terminal[1], F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 ||
        tcgetattr(terminal[1], &supervisor->terminal_modes) != 0)
        return false;
    struct termios modes = supervisor->terminal_modes;
    modes.c_iflag |= IUTF8;
    attach_resize(terminal[0], supervisor->start.size);
    supervisor->input = supervisor->outputs[0] = terminal[0];
    for (size_t i = 0; i < 3; i++)
        supervisor->inside.message.run.stdio[i] = terminal[1];
    return tcsetattr(terminal[1], TCSANOW, &modes) == 0;
}

static bool open_stdio(struct inside *inside)
{
    struct attach_supervisor *supervisor = supervisor_of(inside);
    int *const ends[] = {&supervisor->input, &supervisor->outputs[0], &supervisor->outputs[1]};
    return supervisor->start.has_terminal ? open_terminal(supervisor)
                                          : stdio_pipes_open(ends, inside->message.run.stdio);
}

bool attach_open_terminal(int terminal[2])
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    terminal[0] = open("/dev/pts/ptmx", flags | O_NONBLOCK);
    return terminal[0] >= 0 && unlockpt(terminal[0]) == 0 &&
           (terminal[1] = ioctl(terminal[0], TIOCGPTPEER, flags)) >= 0;
}

bool attach_take_session(struct inside *inside)
{
    return setsid() >= 0 &&
           (!supervisor_of(inside)->start.has_terminal || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0);
}

static bool fork_command(struct inside *inside)
{
    struct attach_supervisor *supervisor = supervisor_of(inside);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    supervisor->signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    if (supervisor->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL) != 0)
        return false;
    supervisor->command = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (supervisor->command == 0)
        (inside->is_in_pod ? attached_command_in_pod : attached_command_main)(inside);
    for (size_t i = 0; i < 3 && !supervisor->start.has_terminal; i++)
        fd_close(&inside->message.run.stdio[i]);
    return supervisor->command > 0;
}

static void start(struct attach_supervisor *supervisor)
{
    static const struct step first[] = {{"receive the command", receive_start}};
    static const struct step for_file[] = {
        {"enter the workspace", enter_workspace},
        {"drop capabilities", .call = privilege_drop},
        {JAIL_STEP_READ, open_file},
    };
    static const struct step for_command[] = {
        {JAIL_STEP_SEPARATE, require_landlock},
        {JAIL_STEP_PROC, make_own_mounts},
        {JAIL_STEP_NETWORK, leave_proxy},
        {JAIL_STEP_TERMINAL, open_stdio},
        {"fork", fork_command},
        {"drop capabilities", .call = privilege_drop},
    };
    struct inside *inside = &supervisor->inside;
    if (!steps_apply(inside, first, LEN(first)))
        return;
    if (supervisor->start.is_file)
        (void)steps_apply(inside, for_file, LEN(for_file));
    else
        (void)steps_apply(inside, for_command, LEN(for_command));
}

static bool leave_parent(struct attach_supervisor *supervisor)
{
    enum { SINGLE = 3 };
    const struct jail_cgroups *cgroups = &supervisor->spec.cgroups;
    int keep[SINGLE + JAIL_CGROUPS_MAX] = {supervisor->channel, supervisor->terminal[0],
                                           supervisor->terminal[1]};
    memcpy(keep + SINGLE, cgroups->task_files, sizeof cgroups->task_files);
    struct inside *inside = &supervisor->inside;
    sigset_t all;
    sigfillset(&all);
    return sigprocmask(SIG_SETMASK, &all, NULL) == 0 && setsid() >= 0 &&
           close_all_but(keep, SINGLE + cgroups->task_file_count) &&
           packet_pair_open(&supervisor->reports, &inside->control);
}

void attach_supervise(struct attach_supervisor *supervisor)
{
    struct inside *inside = &supervisor->inside;
    struct jail_spec *spec = &supervisor->spec;
    supervisor->is_memory_sampled = inside->is_in_pod || !spec->has_memory_cgroup;
    supervisor->signals = supervisor->input = supervisor->outputs[0] = supervisor->outputs[1] = -1;
    spec->kind = JAIL_PLAIN;
    spec->is_live = spec->has_ip_sockets = spec->has_terminal = false;
    spec->open_files = ATTACH_OPEN_FILES;
    spec->tasks += spec->tasks ? ATTACH_TASKS : 0;
    inside->spec = spec;
    inside->is_attached = true;
    if (!leave_parent(supervisor))
        _exit(1);
    inside->gate = inside->control;
    AUTO_FD int parents_proc = open("/proc", O_PATH | O_CLOEXEC);
    attach_set_title(parents_proc, "sbx-attach");
    start(supervisor);

    /* The command closes its copy as it is executed. */
    fd_close(&inside->control);
    inside->proc_fd = open("/proc", O_PATH | O_CLOEXEC);
    struct jail_report failure;
    if (recv(supervisor->reports, &failure, sizeof failure, 0) == sizeof failure)
        attach_send_last(supervisor->channel, ATTACH_FAILED, &failure, sizeof failure);
    else
        attach_relay(supervisor);
    descendants_kill(inside->proc_fd);
    if (supervisor->input >= 0 && supervisor->start.has_terminal) { /* for a pod's next command */
        (void)tcflush(supervisor->terminal[0], TCIOFLUSH);
        (void)tcflush(supervisor->terminal[1], TCIOFLUSH);
        (void)tcsetattr(supervisor->terminal[1], TCSANOW, &supervisor->terminal_modes);
    }
    /* Input that met a closed socket would end a pod's stream, with output still in it. */
    fd_close(&supervisor->terminal[1]);
    while (read(supervisor->channel, supervisor->inbox.data, sizeof supervisor->inbox.data) > 0)
        continue;
    _exit(0);
}

void jail_attach_in_pod(const struct jail_spec *spec, int channel, const int terminal[2])
{
    static struct attach_supervisor supervisor;
    supervisor.inside.is_in_pod = supervisor.shares_network = true;
    supervisor.spec = *spec;
    supervisor.channel = channel;
    memcpy(supervisor.terminal, terminal, sizeof supervisor.terminal);
    attach_supervise(&supervisor);
}
