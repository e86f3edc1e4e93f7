/* Drives lib/backend/kube, for the kube tests. An error is "REASON: MESSAGE" on stderr, and exit
 * code 1. Usage: kube_client [--kubeconfig FILE] [--context NAME] [--namespace NAME] [--timeout MS]
 *                    [--silence MS] [--threads N] [--repeat N] [--cancelled] [--cleaning] VERB ...
 * The verbs are in the table below. KIND is a plural, such as pods. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend/kube/exec.h"
#include "backend/kube/rest.h"
#include "backend/kube/watch.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

enum { THREADS_MAX = 64 };

struct task {
    struct kube *kube;
    struct kube_wait wait;
    char **words; /* after the verb */
    struct kube_ref ref;
    json_t *input;
};

static void print(const json_t *doc)
{
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc ? doc : json_null());
    (void)fputs(line.data, stdout);
    (void)fflush(stdout);
}

static bool server(const struct task *task, struct error *err)
{
    struct kube_server_info info;
    if (!kube_ask_server(task->kube, task->wait, &info, err))
        return false;
    json_auto_t *doc = json_pack("{ss ss? ss sI}", "url", kube_server(task->kube), "namespace",
                                 kube_namespace(task->kube), "version", info.version, "time",
                                 (json_int_t)info.unix_time_ms);
    print(doc);
    return true;
}

static bool get(const struct task *task, struct error *err)
{
    json_auto_t *object = NULL;
    if (!kube_get(task->kube, task->wait, &task->ref, &object, err))
        return false;
    print(object);
    return true;
}

static bool list(const struct task *task, struct error *err)
{
    struct kube_selector selector = {task->ref.kind, task->ref.namespace, task->words[1]};
    json_auto_t *listed = kube_list(task->kube, task->wait, &selector, err);
    if (listed)
        print(listed);
    return listed != NULL;
}

static bool create(const struct task *task, struct error *err)
{
    struct kube_creation made;
    bool ok = kube_create(task->kube, task->wait, task->input,
                          task->words[0] ? KUBE_DRY_RUN : KUBE_FOR_REAL, &made, err);
    json_auto_t *doc =
        ok ? made.object
           : json_pack("{sb sb}", "is_name_taken", made.is_name_taken, "may_exist", made.may_exist);
    print(doc);
    return ok;
}

static bool patch(const struct task *task, struct error *err)
{
    json_auto_t *object = NULL;
    if (!kube_patch(task->kube, task->wait, &task->ref, task->input, &object, err))
        return false;
    print(object);
    return true;
}

static bool delete_and_confirm(const struct task *task, struct error *err)
{
    struct kube_deletion deletion = {task->ref, task->words[2], KUBE_OWN_GRACE};
    bool is_gone;
    if (!kube_delete(task->kube, task->wait, &deletion, &is_gone, err))
        return false;
    puts(is_gone ? "absent" : "asked");
    return kube_confirm_gone(task->kube, task->wait, &deletion, err) && puts("gone") >= 0;
}

/* Prints the state whenever there is news, until a signal comes. */
static bool watch(const struct task *task, struct error *err)
{
    AUTO_WATCH struct kube_watch *watch =
        kube_watch_open(task->kube, &task->ref, task->words[2], err);
    struct kube_watch_state state = {0};
    while (watch && !cancel_cause()) {
        (void)cancel_poll(&(struct pollfd){kube_watch_fd(watch), POLLIN, 0}, 1, -1);
        kube_watch_update(watch, &state);
        const char *version = kube_metadata(state.object, "resourceVersion");
        if (state.trouble.reason != REASON_NONE)
            printf("trouble %s\n", reason_name(state.trouble.reason));
        else
            printf("%s %s\n", state.is_gone ? "gone" : "present", version ? version : "unseen");
        (void)fflush(stdout);
    }
    json_decref(state.object);
    return watch != NULL;
}

static void copy_both_ways(int remote)
{
    char chunk[64 * 1024];
    AUTO_BUF struct buf pending = {0};
    bool is_input_open = true;
    while (!cancel_cause()) {
        struct pollfd fds[] = {{remote, pending.len > 0 ? POLLIN | POLLOUT : POLLIN, 0},
                               {is_input_open && pending.len == 0 ? STDIN_FILENO : -1, POLLIN, 0}};
        (void)cancel_poll(fds, LEN(fds), -1);
        ssize_t count = read(remote, chunk, sizeof chunk);
        if (count == 0 || (count > 0 && !fd_write_all(STDOUT_FILENO, chunk, (size_t)count)))
            return;
        if (fds[1].revents) {
            count = read(STDIN_FILENO, chunk, sizeof chunk);
            is_input_open = count > 0;
            if (is_input_open)
                buf_add(&pending, chunk, (size_t)count);
            else
                (void)shutdown(remote, SHUT_WR);
        }
        count = pending.len > 0 ? write(remote, pending.data, pending.len) : 0;
        if (count > 0 || (count < 0 && errno != EAGAIN))
            buf_drop_front(&pending, count > 0 ? (size_t)count : pending.len);
    }
}

/* Says on stderr how it ended, and how the command's own stderr began. */
static bool exec(const struct task *task, struct error *err)
{
    static const char *const ends[] = {[KUBE_EXEC_EXITED] = "exited",
                                       [KUBE_EXEC_NOT_RUNNING] = "not_running",
                                       [KUBE_EXEC_REFUSED] = "refused",
                                       [KUBE_EXEC_BROKEN] = "broken"};
    struct kube_command command = {
        task->ref.namespace, task->words[0], "main", {(const char **)task->words + 1, 0}};
    while (command.argv.items[command.argv.count])
        command.argv.count++;
    AUTO_EXEC struct kube_exec *running = kube_exec_start(task->kube, task->wait, &command, err);
    if (!running)
        return false;
    copy_both_ways(kube_exec_fd(running));
    const struct kube_exec_outcome *outcome = kube_exec_outcome(running);
    if (!outcome)
        return fail(err, REASON_CANCELLED, "closed early");
    (void)fprintf(stderr, "%s ", ends[outcome->end]);
    *err = outcome->error;
    return outcome->end == KUBE_EXEC_EXITED &&
           fprintf(stderr, "%d %s\n", outcome->exit_code, outcome->stderr_text) > 0;
}

static const struct verb {
    const char *name;
    bool (*run)(const struct task *task, struct error *err);
    int words_min;
    bool reads_input;
} verbs[] = {
    {"server", server, 0},
    {"get", get, 2},                   /* KIND NAME */
    {"list", list, 1},                 /* KIND [LABELS] */
    {"create", create, 0, true},       /* [dry] <MANIFEST */
    {"patch", patch, 2, true},         /* KIND NAME <PATCH */
    {"delete", delete_and_confirm, 3}, /* KIND NAME UID */
    {"watch", watch, 3},               /* KIND NAME UID */
    {"exec", exec, 2},                 /* POD WORD... */
};

struct plan {
    struct kube_options options;
    int64_t timeout_ms;
    int64_t threads;
    int64_t repeats;
    bool is_cleaning;
    const struct verb *verb;
    struct task task;
    atomic_bool has_failed;
};

static void complain(struct plan *plan, const struct error *err)
{
    (void)fprintf(stderr, "%s: %s\n", reason_name(err->reason), err->message);
    plan->has_failed = true;
}

static void *work(void *argument)
{
    struct plan *plan = argument;
    struct task task = plan->task;
    for (int64_t i = 0; i < plan->repeats; i++) {
        struct error err = {0};
        task.wait = (plan->is_cleaning ? kube_despite_cancel : kube_within)(plan->timeout_ms);
        if (!plan->verb->run(&task, &err))
            complain(plan, &err);
    }
    return NULL;
}

static bool take_option(struct plan *plan, int letter)
{
    int64_t number = optarg ? strtoll(optarg, NULL, 10) : 0;
    switch (letter) {
    case 'k':
        plan->options.kubeconfig = optarg;
        return true;
    case 'x':
        plan->options.context = optarg;
        return true;
    case 'n':
        plan->options.namespace = optarg;
        return true;
    case 's':
        plan->options.silence_ms = number;
        return true;
    case 't':
        plan->timeout_ms = number;
        return true;
    case 'j':
        plan->threads = number;
        return number <= THREADS_MAX;
    case 'r':
        plan->repeats = number;
        return true;
    case 'c':
        cancel_raise(SIGTERM);
        return true;
    case 'l':
        plan->is_cleaning = true;
        return true;
    default:
        return false;
    }
}

static bool parse(int argc, char **argv, struct plan *plan)
{
    static const struct option options[] = {
        {"kubeconfig", required_argument, NULL, 'k'}, {"context", required_argument, NULL, 'x'},
        {"namespace", required_argument, NULL, 'n'},  {"silence", required_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'},    {"threads", required_argument, NULL, 'j'},
        {"repeat", required_argument, NULL, 'r'},     {"cancelled", no_argument, NULL, 'c'},
        {"cleaning", no_argument, NULL, 'l'},         {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "+", options, NULL)) != -1;)
        if (!take_option(plan, letter))
            return false;
    for (size_t i = 0; i < LEN(verbs) && optind < argc; i++)
        if (strcmp(argv[optind], verbs[i].name) == 0 && argc - optind > verbs[i].words_min)
            plan->verb = &verbs[i];
    if (!plan->verb)
        return false;
    char **words = plan->task.words = argv + optind + 1;
    for (enum kube_kind kind = 0; words[0] && kind < KUBE_KIND_COUNT; kind++)
        if (strcmp(words[0], kube_resources[kind].plural) == 0)
            plan->task.ref = (struct kube_ref){.kind = kind, .name = words[1]};
    return true;
}

int main(int argc, char **argv)
{
    struct plan plan = {.timeout_ms = 30000, .threads = 1, .repeats = 1};
    struct error err;
    doc_init();
    (void)signal(SIGPIPE, SIG_IGN);
    if (!cancel_install(-1, &err) || !parse(argc, argv, &plan))
        return EXIT_USAGE;
    json_auto_t *input = plan.verb->reads_input ? json_loadf(stdin, 0, NULL) : NULL;
    AUTO_KUBE struct kube *kube = kube_open(&plan.options, &err);
    if (!kube) {
        complain(&plan, &err);
        return EXIT_FAILURE;
    }
    plan.task.kube = kube;
    plan.task.input = input;
    plan.task.ref.namespace = kube_namespace(kube);

    pthread_t threads[THREADS_MAX];
    int64_t count = 0;
    while (count < plan.threads && pthread_create(&threads[count], NULL, work, &plan) == 0)
        count++;
    while (count > 0)
        pthread_join(threads[--count], NULL);
    return plan.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
