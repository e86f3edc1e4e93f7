/* sbx-agent, inside a pod. Three processes of one user take part:
 *
 *   server    is process 1, so the kernel drops the program's signals to it, and all die with it.
 *   relay     is what sbx-pod executes. It hands its stdin and stdout to the server, and then
 *             copies between the server's pipes and the program's. The stream ends when it does.
 *   program   is forked once the relay is the only one that will ever be accepted. In a warm pod
 *             it may be a Python that was started ahead; see interpreter.h. In a live pod it is
 *             the step server; see live.c.
 *
 * The first two are not dumpable, which closes their memory and descriptors to the third. gVisor
 * closes only their memory, so there each frame is authenticated; see sandbox/wire/frames.h. */
#pragma once

#include "core/base/error.h"

/* Each returns when sbx-pod has hung up, fallen silent or never come. */
MUST_USE bool agent_serve(struct error *err);
MUST_USE bool agent_relay(struct error *err);
