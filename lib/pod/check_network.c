/* --check: the agent's filter, and what would hold the network without it. The only target is a
 * canary pod of the check's own, at the address that the API server gives for it. */
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "exec/probes.h"
#include "kube/rest.h"
#include "pod/check.h"
#include "pod/network_policy.h"

static const char socket_code[] = "import socket\n"
                                  "for family in socket.AF_INET, socket.AF_INET6:\n"
                                  "    try: socket.socket(family)\n"
                                  "    except OSError: continue\n"
                                  "    raise SystemExit(1)\n";

/* It speaks once it listens, and shows at the end that it still did. */
static const char canary_code[] =
    "import socket, sys\n"
    "both = socket.has_dualstack_ipv6()\n"
    "family = socket.AF_INET6 if both else socket.AF_INET\n"
    "server = socket.create_server(('', 8080), family=family, dualstack_ipv6=both)\n"
    "print()\n"
    "sys.stdin.read()\n"
    "socket.create_connection(('127.0.0.1', 8080), 5)\n";

static const char caller_code[] =
    "import socket, sys\n"
    "caller = socket.socket(socket.AF_INET6 if ':' in sys.argv[1] else socket.AF_INET)\n"
    "caller.settimeout(3)\n"
    "print('blocked' if caller.connect_ex((sys.argv[1], 8080)) else 'reached')\n";

struct canary {
    const struct backend *backend;
    struct job job;
    struct relay relay;
};

static void try_filter(struct checker *checker)
{
    const struct result *result =
        probe_request(checker, (struct request){.code = bytes_of(socket_code)});
    struct error err = result->ending;
    if (probe_succeeded(result)) {
        check_note(checker, (struct finding){"network", GRADE_OK,
                                             "the program can open no IP socket (seccomp)"});
        return;
    }
    error_prefix(&err, "it is not shown that the program can open no IP socket");
    check_note_error(checker, "network", GRADE_FAILED, &err);
}

static void inspect_policies(struct checker *checker, const struct cluster *cluster,
                             const struct pod_spec *spec)
{
    const struct kube_selector all = {KUBE_NETWORK_POLICY, spec->namespace};
    struct error err;
    json_auto_t *list = kube_list(cluster->kube, kube_within(CHECK_CALL_MS), &all, &err);
    const json_t *labels = json_object_get(json_object_get(spec->pod, "metadata"), "labels");
    const json_t *opening = network_policy_opening(json_object_get(list, "items"), labels);
    const char *name = kube_metadata(opening, "name");
    if (opening)
        error_set(&err, REASON_ADMISSION,
                  "the NetworkPolicy %.253s allows traffic to or from sbx's pods" CURE_MARK
                  "delete it, or narrow its podSelector",
                  name ? name : "");
    if (opening || !list)
        check_note_error(checker, "policies", GRADE_WEAK, &err);
    else
        check_note(checker, (struct finding){"policies", GRADE_OK,
                                             "no NetworkPolicy allows sbx's pods any traffic"});
}

static void *keep_canary(void *argument)
{
    struct canary *canary = argument;
    probe_run(canary->backend, &canary->job, &canary->relay);
    shutdown(canary->relay.output, SHUT_WR);
    return NULL;
}

/* A pod's status lags behind its program. NULL on failure. */
static const char *find_address(struct pool *pool, const struct cluster *cluster,
                                const struct job *job, struct error *err)
{
    enum { RETRY_MS = 200 };
    const struct kube_wait wait = kube_within(CHECK_CALL_MS);
    const struct kube_selector selector = {
        KUBE_POD, cluster->terms->namespace,
        pool_printf(pool, "sbx/execution=%s", job->contract->request.identity.execution_id)};
    while (steady_ms() < wait.deadline_ms) {
        json_auto_t *list = kube_list(cluster->kube, wait, &selector, err);
        if (!list)
            return NULL;
        const json_t *pod = json_array_get(json_object_get(list, "items"), 0);
        const char *address = doc_text(json_object_get(pod, "status"), "podIP");
        if (address)
            return pool_strdup(pool, address);
        cancel_poll(NULL, 0, RETRY_MS);
    }
    error_set(err, REASON_CLUSTER_UNREACHABLE, "the canary pod got no address");
    return NULL;
}

static bool call_canary(struct checker *checker, const struct cluster *cluster,
                        const struct job *canary, bool *is_blocked, struct error *err)
{
    struct request request = {.code = bytes_of(caller_code), .network = NETWORK_CAPABILITIES};
    const char *address = find_address(checker->pool, cluster, canary, err);
    if (!address)
        return false;
    strings_add(checker->pool, &request.args, address);
    const struct result *result = probe_request(checker, request);
    const struct bytes said = result->standard_output;
    *is_blocked = said.len == strlen("blocked\n") && memcmp(said.data, "blocked\n", said.len) == 0;
    *err = result->ending;
    return probe_succeeded(result);
}

/* The canary runs in a thread, with a pool of its own, until its input is closed. */
static bool try_canary(struct checker *checker, const struct cluster *cluster, bool *is_blocked,
                       struct error *err)
{
    enum { CANARY_MS = 180000 };
    AUTO_POOL struct pool pool = {0};
    struct checker own = *checker;
    own.pool = &pool;
    const struct request request = {.code = bytes_of(canary_code),
                                    .network = NETWORK_CAPABILITIES,
                                    .limits.of[LIMIT_WALL_CLOCK] = CANARY_MS};
    struct canary canary = {checker->backend};
    if (!probe_job(&own, request, &canary.job)) {
        *err = canary.job.result->ending;
        return false;
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot talk to a canary");
    AUTO_FD int near = ends[0];
    AUTO_FD int far = ends[1];
    canary.relay = (struct relay){far, far, -1};
    pthread_t thread;
    if (pthread_create(&thread, NULL, keep_canary, &canary) != 0)
        return fail(err, REASON_ISOLATION, "cannot start a thread");

    bool has_answer = read(near, &(char){0}, 1) == 1 &&
                      call_canary(checker, cluster, &canary.job, is_blocked, err);
    shutdown(near, SHUT_WR);
    pthread_join(thread, NULL);
    if (probe_succeeded(canary.job.result))
        return has_answer;
    *err = canary.job.result->ending;
    return fail_in(err, "the canary");
}

static void try_plugin(struct checker *checker, const struct cluster *cluster)
{
    bool is_blocked = false;
    struct error err = {0};
    if (!try_canary(checker, cluster, &is_blocked, &err)) {
        error_prefix(&err, "cannot tell whether NetworkPolicies are enforced");
        check_note_error(checker, "cni", GRADE_WEAK, &err);
    } else if (is_blocked) {
        check_note(checker, (struct finding){"cni", GRADE_OK,
                                             "without the filter, a pod could not reach a canary"});
    } else {
        check_note(checker,
                   (struct finding){"cni", GRADE_WEAK,
                                    "without the filter, a pod reached a canary, so seccomp alone "
                                    "holds the network",
                                    "use a network plugin that enforces NetworkPolicies, such as "
                                    "Calico or Cilium"});
    }
}

void check_network(struct checker *checker, const struct cluster *cluster,
                   const struct pod_spec *spec)
{
    try_filter(checker);
    inspect_policies(checker, cluster, spec);
    try_plugin(checker, cluster);
}
