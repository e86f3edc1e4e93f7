#include "helper/agent/loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "core/base/text.h"
#include "helper/agent/caller.h"

bool loopback_is_private(void)
{
    char text[1024];
    if (!file_read_text(AT_FDCWD, "/proc/net/sockstat", text, sizeof text) ||
        !strstr(text, "\nTCP: inuse 0 "))
        return false;
    if (!file_read_text(AT_FDCWD, "/proc/net/sockstat6", text, sizeof text))
        return errno == ENOENT;
    return starts_with(text, "TCP6: inuse 0\n");
}

bool loopback_give_socket(struct monitor *monitor, const struct seccomp_notif *call)
{
    enum { ADD_AND_ANSWER = 1 << 1 }; /* SECCOMP_ADDFD_FLAG_SEND, of Linux 5.14 */
    static const char device[] = "lo";
    const int type = (int)call->data.args[1];
    const int protocol = (int)call->data.args[2];
    if ((type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) != SOCK_STREAM ||
        (protocol != 0 && protocol != IPPROTO_TCP))
        return false;
    AUTO_FD int fd = socket(AF_INET, type | SOCK_CLOEXEC, IPPROTO_TCP);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, sizeof device) != 0)
        return false;
    const struct seccomp_notif_addfd gift = {call->id, ADD_AND_ANSWER, (uint32_t)fd,
                                             .newfd_flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    if (ioctl(monitor->notifications, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) >= 0) {
        monitor->denials |= USED_LOOPBACK;
        return true;
    }
    if (errno == EMFILE) {
        monitor->denials |= DENIED_OPEN_FILES;
        monitor_answer(monitor, call, EMFILE);
        return true;
    }
    return errno == ENOENT || errno == ESRCH; /* a signal has taken the call back */
}

static bool is_own(struct in_addr address)
{
    const struct sockaddr_in any_port = {AF_INET, 0, address};
    AUTO_FD int trial = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return bind(trial, (const struct sockaddr *)&any_port, sizeof any_port) == 0;
}

int loopback_refusal(struct monitor *monitor, const struct seccomp_notif *call)
{
    struct sockaddr_in to;
    if (caller_read(monitor->proc_fd, call, call->data.args[1], &to, sizeof to) != sizeof to ||
        to.sin_family != AF_INET || is_own(to.sin_addr))
        return 0;
    monitor->denials |= DENIED_ROUTE;
    return ENETUNREACH;
}
