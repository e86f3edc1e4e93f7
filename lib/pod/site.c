/* What a runner sets up once, and what it works out for a contract before it makes anything. */
#include <fcntl.h>

#include "base/fd.h"
#include "base/path.h"
#include "pod/sandbox.h"

static struct bytes load_agent(struct pool *pool, enum arch arch)
{
    static const char *const folders[] = {"libexec", "libexec/sbx"}; /* as built; as installed */
    const char *tool = path_resolve(pool, "/proc/self/exe");
    for (size_t i = 0; tool && i < LEN(folders); i++) {
        const char *path = pool_printf(pool, "%s/../%s/sbx-agent-%s", path_dirname(pool, tool),
                                       folders[i], arch_names[arch]);
        AUTO_BUF struct buf agent = {0};
        if (file_read(AT_FDCWD, path, MIB, &agent))
            return buf_keep(&agent, pool);
    }
    return (struct bytes){0};
}

struct site *site_open(struct pool *pool, const struct policy *policy,
                       const struct kube_options *options)
{
    struct site *site = pool_alloc(pool, 1, sizeof *site);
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
    kube_close(&backend->site->kube);
}

void sandbox_tell(const struct sandbox *sandbox, const char *progress)
{
    if (sandbox->site->tell)
        sandbox->site->tell(sandbox->spec.name, progress);
}

static bool check_grants(const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->authority->grants.count; i++)
        if (job->authority->grants.items[i].kind == CAPABILITY_HTTP)
            return fail(err, REASON_POLICY,
                        "capabilities: this version of sbx-pod cannot relay the requests of %s",
                        job->authority->grants.items[i].name);
    return true;
}

struct sandbox *sandbox_prepare(struct site *site, const struct job *job, struct pairs *resources,
                                struct error *err)
{
    struct sandbox *sandbox = pool_alloc(job->pool, 1, sizeof *sandbox);
    *sandbox = (struct sandbox){site, job, .epoll = -1};
    struct pod_terms terms = site->terms;
    terms.state_id = job->state_id;
    if (!check_grants(job, err) || !pod_spec_make(&terms, job, &sandbox->spec, err))
        return NULL;
    if (!site->kube) {
        *err = site->kube_err;
        return NULL;
    }
    job->result->runtime = sandbox->spec.image;
    job->result->enforcement = pod_enforcement(&(struct wire_hello){.has_task_limit = true});
    return objects_plan(sandbox, resources, err) ? sandbox : NULL;
}
