/* sbx-pod: contracts in, results out, each from a pod of its own. */
#include <unistd.h>

#include "backend/pod/check.h"
#include "backend/pod/manifests.h"
#include "cli/raw.h"
#include "cli/runner.h"

static const char usage[] =
    "Usage: sbx-pod [OPTION]... [CONTRACT]...\n"
    "       sbx-pod --manifests | --check\n"
    "Run each contract once in a disposable Kubernetes pod, and report how it ended.\n";

static const char examples[] =
    "  sbx-pod --manifests | kubectl apply -f - && sbx-pod --check\n"
    "  sbx-contract main.py | sbx-pod | jq -r .stdout\n"
    "  sbx-contract < requests.jsonl | sbx-run -j 4 --forward | sbx-pod -j 20\n"
    "  sbx-contract --risk high main.py | sbx-pod --dry-run\n";

struct mode {
    bool prints_manifests;
    bool checks;
    bool is_dry_run;
};

static bool is_usable(const struct mode *mode, const struct cli *cli, const struct runner *runner)
{
    const bool takes_no_contract = mode->prints_manifests || mode->checks;
    if (mode->prints_manifests + mode->checks + mode->is_dry_run > 1)
        tool_say("give only one of --manifests, --check and --dry-run");
    else if ((takes_no_contract || mode->is_dry_run) && (runner->is_raw || runner->result_path))
        tool_say("--manifests, --check and --dry-run run no contract, so they take no --raw or "
                 "--result");
    else if ((takes_no_contract || mode->is_dry_run) && runner->asks_for_warm)
        tool_say("--manifests, --check and --dry-run run no contract, so they take no --warm or "
                 "--preload");
    else if (takes_no_contract && cli->operands.count > 0)
        tool_say("--manifests and --check read no contract, so they take no operand");
    else
        return true;
    return false;
}

/* Never for the context's namespace, which may hold work that the set-up would shut in. */
static int print_manifests(const struct policy *policy, const char *namespace)
{
    AUTO_BUF struct buf text = {0};
    struct error err;
    if (manifests_add(&text, policy, pod_default_namespace(policy, namespace, NULL), &err))
        return tool_print(buf_bytes(&text)) ? EXIT_WELL : EXIT_HOST;
    tool_say("%s", err.message);
    return EXIT_USAGE;
}

/* So that the holder of a live session talks to the same cluster. */
static struct strings holder_options(struct pool *pool, const struct kube_options *kube)
{
    const struct pair options[] = {{"--kubeconfig", kube->kubeconfig},
                                   {"--context", kube->context},
                                   {"--namespace", kube->namespace}};
    struct strings words = {0};
    for (size_t i = 0; i < LEN(options); i++)
        if (options[i].value) {
            strings_add(pool, &words, options[i].name);
            strings_add(pool, &words, options[i].value);
        }
    return words;
}

int main(int argc, char *argv[])
{
    static struct pool pool;
    static struct runner runner;
    struct cli cli = {&pool, usage, examples};
    struct kube_options kube = {0};
    struct mode mode = {0};
    const struct cli_option options[] = {
        {"kubeconfig", "FILE", "default: $KUBECONFIG, then ~/.kube/config",
         .text = &kube.kubeconfig},
        {"context", "NAME", "default: the kubeconfig's current one", .text = &kube.context},
        {"namespace", "NAME", "default: the policy's, the context's, then sbx",
         .text = &kube.namespace},
        {"dry-run", NULL, "print the objects, and create none", .flag = &mode.is_dry_run},
        {"manifests", NULL, "print the set-up of a cluster, for kubectl apply",
         .flag = &mode.prints_manifests},
        {"check", NULL, "try every promise on the cluster", .flag = &mode.checks},
    };
    runner_start("sbx-pod", &cli, &runner, options, LEN(options));

    int exit_code;
    if (!runner_set_up(&cli, &runner, argc, argv, &exit_code))
        return exit_code;
    if (!is_usable(&mode, &cli, &runner))
        return runner.is_raw ? RAW_EXIT_SBX : EXIT_USAGE;
    if (mode.prints_manifests)
        return print_manifests(runner.policy, kube.namespace);

    runner.holder_options = holder_options(&pool, &kube);
    const struct pod_options pod = {kube, mode.is_dry_run,
                                    isatty(STDERR_FILENO) && !mode.checks ? tool_say : NULL};
    CLEANUP(pod_close) struct pod_backend backend;
    pod_open(&backend, &pool, runner.policy, &pod);
    return mode.checks ? runner_check(&runner, &backend.base, check_cluster)
                       : runner_run(&cli, &runner, &backend.base);
}
