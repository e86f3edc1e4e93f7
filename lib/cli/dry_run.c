#include "cli/dry_run.h"

static json_t *list_objects(const void *context, const struct state *state, const struct job *job,
                            struct error *err)
{
    struct pod_terms terms = *(const struct pod_terms *)context;
    terms.state_id = state->id;
    struct pod_spec spec;
    if (!pod_spec_make(&terms, job, &spec, err))
        return NULL;
    return doc_keep(job->pool, json_pack("{sssss[OOO]}", "apiVersion", "v1", "kind", "List",
                                         "items", spec.agent, spec.network_policy, spec.pod));
}

int preview_run(struct cli *cli, struct runner *runner, const struct pod_terms *terms)
{
    runner->preview = (struct preview){list_objects, terms};
    return runner_run(cli, runner, &(const struct backend){.highest_tier = TIER_POD});
}
