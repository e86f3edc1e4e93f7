/* A pod whose limits admission has raised. Its agent takes up the difference before anything runs,
 * so the program still gets what its contract says. */
#include "backend/pod/sandbox.h"

/* The agent is silent while it fills the memory, at the pod's CPU rate. */
static int64_t filling_ms(const struct pod_sandbox *sandbox)
{
    enum { MOST_CPU_MS_PER_MIB = 10 };
    const struct pod_admission *admission = &sandbox->admission;
    return admission->extra_memory_bytes / MIB * MOST_CPU_MS_PER_MIB * 1000 /
           (sandbox->base.spec.limits.of[LIMIT_CPU_RATE] + admission->extra_cpu_millis);
}

void surplus_hand_over(struct pod_sandbox *sandbox)
{
    enum { BYTES_PER_INDEX_BYTE = 448 };
    const struct pod_admission *admission = &sandbox->admission;
    /* The kernel also charges for its index of the pages. */
    const int64_t bytes =
        admission->extra_memory_bytes - admission->extra_memory_bytes / BYTES_PER_INDEX_BYTE;
    const struct wire_surplus surplus = {
        bytes / PAGE_BYTES * PAGE_BYTES,
        admission->extra_cpu_millis ? sandbox->base.spec.limits.of[LIMIT_CPU_RATE] : 0};
    if (!surplus.memory_bytes && !surplus.cpu_millis)
        return;
    connection_ask(&sandbox->connection, FRAME_SURPLUS, NUMBERS(&surplus));
    sandbox->connection.link.silence_ms = WIRE_SILENCE_MS + filling_ms(sandbox);
}

void surplus_describe(const struct pod_sandbox *sandbox, struct enforcement *held_by)
{
    if (sandbox->admission.extra_memory_bytes)
        held_by->memory = pool_printf(sandbox->base.pool, "%s+padding", held_by->memory);
    if (sandbox->admission.extra_cpu_millis)
        held_by->cpu = "supervisor";
}
