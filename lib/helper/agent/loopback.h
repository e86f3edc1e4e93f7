/* Loopback for a pod with no network, whose filter refuses every IP socket. The agent makes a TCP
 * socket in the program's place, and binds it to the device lo, which only CAP_NET_RAW can undo.
 *
 * That does not hold for UDP, where sendmsg(2) can name a device, nor for IPv6, where bind(2) can.
 * So both stay refused. */
#pragma once

#include <linux/seccomp.h>

#include "sandbox/jail/monitor.h"

/* Whether the pod has no TCP socket yet. One that it had, such as the listener of a mesh's proxy,
 * could lead out. */
bool loopback_is_private(void);

/* For socket(2). Returns whether the call has been answered. */
bool loopback_give_socket(struct monitor *monitor, const struct seccomp_notif *call);
/* For connect(2): ENETUNREACH, as in a local sandbox, or 0. It is only there to tell the program
 * and the result why, since the packets would stay on lo anyway. */
int loopback_refusal(struct monitor *monitor, const struct seccomp_notif *call);
