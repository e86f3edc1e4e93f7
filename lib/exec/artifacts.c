#include "exec/artifacts.h"

struct exports {
    struct harvest_order order;
};

bool artifacts_plan(struct job *job, const struct artifact_options *options,
                    const struct state *state, struct error *err)
{
    (void)state;
    const struct request *request = &job->contract->request;
    if (options->dir || options->inlines)
        return fail(err, REASON_POLICY, "this version of sbx cannot export artifacts");
    if (request->artifacts.paths.count == 0)
        return true;
    job->exports = pool_alloc(job->pool, 1, sizeof *job->exports);
    struct harvest_order *order = &job->exports->order;
    *order = (struct harvest_order){.paths = request->artifacts.paths,
                                    .max_bytes = request->artifacts.max_bytes,
                                    .max_count = request->artifacts.max_count};
    for (size_t i = 0; i < request->inputs.count; i++)
        strings_add(job->pool, &order->except, request->inputs.items[i].path);
    strings_sort(&order->except);
    return true;
}

static bool refuse_entry(void *context, const struct pack_entry *entry, struct error *err)
{
    (void)err;
    const struct job *job = context;
    POOL_PUSH(job->pool, &job->result->artifacts,
              (struct artifact){pool_strdup(job->pool, entry->path), entry->size, ARTIFACT_REFUSED,
                                "this version of sbx cannot export artifacts"});
    return true;
}

static bool drop_content(void *context, struct bytes content, struct error *err)
{
    (void)context, (void)content, (void)err;
    return true;
}

static bool finish_entry(void *context, const struct pack_entry *entry, struct error *err)
{
    (void)context, (void)entry, (void)err;
    return true;
}

void artifacts_gather(const struct backend *backend, struct sandbox *sandbox, const struct job *job)
{
    struct pack_reader reader = {&job->exports->order,
                                 {refuse_entry, drop_content, finish_entry, (void *)job}};
    struct error err;
    if (backend->harvest && !backend->harvest(sandbox, &reader, &err))
        POOL_PUSH(job->pool, &job->result->denials,
                  (struct denial){"artifacts", pool_strdup(job->pool, err.message), "artifacts"});
}

void artifacts_deliver(const struct job *job)
{
    (void)job;
}

bool scan_inputs(const struct job *job, struct error *err)
{
    (void)job, (void)err;
    return true;
}

bool scan_packages(const struct job *job, const struct files *files, struct error *err)
{
    (void)job, (void)files, (void)err;
    return true;
}
