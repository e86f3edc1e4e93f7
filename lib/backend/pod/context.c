/* What a runner sets up once, and what it works out for a contract before it makes anything. */
#include <fcntl.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/warm.h"
#include "core/base/path.h"
#include "core/os/fd.h"

static struct bytes load_agent(struct pool *pool, enum arch arch)
{
    const char *path = path_of_helper(pool, pool_printf(pool, "sbx-agent-%s", arch_names[arch]));
    AUTO_BUF struct buf agent = {0};
    return path && file_read(AT_FDCWD, path, MIB, &agent) ? buf_keep(&agent, pool)
                                                          : (struct bytes){0};
}

struct site *site_open(struct pool *pool, const struct policy *policy,
                       const struct kube_options *options)
{
    struct site *site = pool_alloc(pool, 1, sizeof *site);
    site->pool = pool;
    pthread_mutex_init(&site->queue_lock, NULL);
    site->kube = kube_open(options, &site->kube_err);
    site->kube_err.reason = site->kube ? REASON_NONE : REASON_CLUSTER_UNREACHABLE;
    site->terms.policy = policy;
    site->terms.namespace = pod_default_namespace(policy, options->namespace,
                                                  site->kube ? kube_namespace(site->kube) : NULL);
    for (enum arch arch = ARCH_AMD64; arch < ARCH_END; arch++)
        site->terms.agents[arch] = load_agent(pool, arch);
    return site;
}

void pod_close(struct backend *backend)
{
    warm_end(backend->site);
    kube_close(&backend->site->kube);
}

void sandbox_tell(const struct sandbox *sandbox, const char *progress)
{
    if (sandbox->site->tell && !sandbox->is_spare)
        sandbox->site->tell(sandbox->spec.name, progress);
}

struct sandbox *sandbox_plan(struct site *site, const struct job *job, const struct pod_room *room,
                             struct error *err)
{
    struct sandbox *sandbox = pool_alloc(job->pool, 1, sizeof *sandbox);
    *sandbox = (struct sandbox){site, job, .phase = PHASE_AGENT, .epoll = -1};
    struct pod_terms terms = site->terms;
    terms.state_id = job->state_id;
    terms.room = room;
    if (!pod_spec_make(&terms, job, &sandbox->spec, err))
        return NULL;
    if (!site->kube) {
        *err = site->kube_err;
        return NULL;
    }
    return objects_plan(sandbox, err) ? sandbox : NULL;
}

struct sandbox *sandbox_prepare(struct site *site, const struct job *job, struct pairs *resources,
                                struct error *err)
{
    struct sandbox *sandbox = sandbox_plan(site, job, NULL, err);
    if (!sandbox)
        return NULL;
    job->result->runtime = sandbox->spec.image;
    job->result->enforcement =
        pod_enforcement(sandbox, &(struct wire_hello){.has_task_limit = true});
    /* A run that may get a warm pod lists its objects once it knows which they are. */
    if (site->warm && !job->provisions.is_installer)
        sandbox->phase = PHASE_CLAIM;
    else
        for (size_t i = 0; i < sandbox->resources.count; i++)
            POOL_PUSH(job->pool, resources, sandbox->resources.items[i]);
    return sandbox;
}
