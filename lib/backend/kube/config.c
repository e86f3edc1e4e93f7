#include "backend/kube/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/json/yaml.h"
#include "core/os/fd.h"
#include "core/os/file_load.h"

#define ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

struct section {
    const char *list;
    const char *member;
};

static const struct section contexts = {"contexts", "context"};
static const struct section clusters = {"clusters", "cluster"};
static const struct section users = {"users", "user"};

static bool check_section(const struct node *root, const struct section *section, struct error *err)
{
    struct node list = node_get(root, section->list);
    if (!read_array(&list, YAML_VALUES_MAX, err))
        return false;
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(list.value); i++) {
        struct node item = node_at(&list, i);
        const char *name = "";
        if (!read_map(&item, SIZE_MAX, err) || !kube_read_text(&item, "name", &name, err) ||
            !read_map(FIELD(&item, section->member), SIZE_MAX, err))
            return false;
        if (json_object_get(seen, name))
            return fail_at(&item, err, REASON_BAD_INPUT, "a second %s named \"%.80s\"",
                           section->member, name);
        put(seen, name, NULL);
    }
    return true;
}

bool kube_config_add(struct pool *pool, struct kube_config_files *files, const char *path,
                     struct bytes text, struct error *err)
{
    json_t *lines = doc_keep(pool, json_object());
    json_t *doc = yaml_parse(text, lines, err);
    if (!doc)
        return fail_in(err, "%s", path);
    const struct node root = {.value = doc_keep(pool, doc), .lines = lines, .file = path};
    if (!read_map(&root, SIZE_MAX, err) || !check_section(&root, &contexts, err) ||
        !check_section(&root, &clusters, err) || !check_section(&root, &users, err))
        return false;
    POOL_PUSH(pool, files, root);
    return true;
}

/* The first file that has the name gives the whole entry. NULL if none has. */
static const struct node *find(struct pool *pool, const struct kube_config_files *files,
                               const struct section *section, const char *name, struct error *err)
{
    enum { LIST, ITEM, ENTRY, COUNT };
    struct node *nodes = pool_alloc(pool, COUNT, sizeof *nodes); /* each needs its parent */
    for (size_t f = 0; f < files->count; f++) {
        nodes[LIST] = node_get(&files->items[f], section->list);
        for (size_t i = 0; i < json_array_size(nodes[LIST].value); i++) {
            nodes[ITEM] = node_at(&nodes[LIST], i);
            nodes[ENTRY] = node_get(&nodes[ITEM], section->member);
            if (is_same_text(doc_text(nodes[ITEM].value, "name"), name))
                return &nodes[ENTRY];
        }
    }
    error_set(err, REASON_BAD_INPUT, "the kubeconfig has no %s named \"%.200s\"", section->member,
              name);
    return NULL;
}

static bool find_current_context(const struct kube_config_files *files, const char **context,
                                 struct error *err)
{
    for (size_t i = 0; i < files->count && !*context; i++)
        if (!kube_read_text(&files->items[i], "current-context", context, err))
            return false;
    return true;
}

bool kube_config_pick(struct pool *pool, const struct kube_config_files *files, const char *context,
                      struct kube_config *out, struct error *err)
{
    if (!find_current_context(files, &context, err))
        return false;
    if (!context)
        return fail(err, REASON_BAD_INPUT,
                    "the kubeconfig has no current-context; name one with --context");

    const char *cluster = "";
    const char *user = NULL;
    const struct node *entry = find(pool, files, &contexts, context, err);
    if (!entry || !kube_read_text(entry, "cluster", &cluster, err) ||
        !kube_read_text(entry, "user", &user, err) ||
        !kube_read_text(entry, "namespace", &out->namespace, err))
        return false;

    entry = find(pool, files, &clusters, cluster, err);
    if (!entry || !kube_cluster_read(pool, entry, &out->cluster, err))
        return false;
    if (!user)
        return true;

    entry = find(pool, files, &users, user, err);
    if (!entry || !kube_user_read(pool, entry, &out->user, err))
        return false;
    if (!out->cluster.is_https) /* credentials never travel in the clear */
        out->user = (struct kube_user){.impersonation = out->user.impersonation};
    return true;
}

enum need { OPTIONAL, REQUIRED };

static bool add_file(struct pool *pool, struct kube_config_files *files, const char *path,
                     enum need need, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (file_load("the kubeconfig", path, KUBE_FILE_MAX, &text, err))
        return kube_config_add(pool, files, path, buf_bytes(&text), err);
    return errno == ENOENT && need == OPTIONAL;
}

static bool add_default_files(struct pool *pool, struct kube_config_files *files, struct error *err)
{
    const char *list = getenv("KUBECONFIG");
    if (!list || !*list) {
        const char *home = path_from_env("HOME");
        return !home || add_file(pool, files, path_join(pool, home, ".kube/config"), OPTIONAL, err);
    }
    char *rest = pool_strdup(pool, list);
    for (const char *path; (path = strsep(&rest, ":"));)
        if (*path && !add_file(pool, files, path, OPTIONAL, err))
            return false;
    return true;
}

/* The API server's URL as a pod is told it, or NULL outside a pod that has an account. */
static const char *url_in_pod(struct pool *pool)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !*host || !port || !*port || access(ACCOUNT_DIR "/token", F_OK) != 0)
        return NULL;
    return pool_printf(pool, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
}

static bool load_own_account(struct pool *pool, const char *url, struct kube_config *out,
                             struct error *err)
{
    if (!kube_cluster_locate(pool, url, &out->cluster, err))
        return fail_in(err, "KUBERNETES_SERVICE_HOST and _PORT");

    AUTO_BUF struct buf ca = {0};
    if (!file_read(AT_FDCWD, ACCOUNT_DIR "/ca.crt", KUBE_FILE_MAX, &ca))
        return fail_errno(err, REASON_BAD_INPUT, "cannot read " ACCOUNT_DIR "/ca.crt");
    out->cluster.ca = buf_keep(&ca, pool);
    out->user.token_file = ACCOUNT_DIR "/token";

    char namespace[256];
    if (file_read_text(AT_FDCWD, ACCOUNT_DIR "/namespace", namespace, sizeof namespace))
        out->namespace = pool_strndup(pool, namespace, strcspn(namespace, "\n"));
    return true;
}

bool kube_config_load(struct pool *pool, const struct kube_options *options,
                      struct kube_config *out, struct error *err)
{
    struct kube_config_files files = {0};
    const char *context = options->context;
    if (options->kubeconfig ? !add_file(pool, &files, options->kubeconfig, REQUIRED, err)
                            : !add_default_files(pool, &files, err))
        return false;
    if (!find_current_context(&files, &context, err))
        return false;
    const char *url = context || options->kubeconfig ? NULL : url_in_pod(pool);
    if (url)
        return load_own_account(pool, url, out, err);
    if (files.count == 0)
        return fail(err, REASON_CLUSTER_UNREACHABLE,
                    "found no kubeconfig; name one with --kubeconfig or KUBECONFIG");
    return kube_config_pick(pool, &files, context, out, err);
}
