/* A kubeconfig, or a credential plugin's output. Nothing in either may add a line to a request. */
#include <string.h>

#include "backend/kube/auth.h"
#include "documents.h"

static void require_one_line(const char *text)
{
    require(!text || !strpbrk(text, "\r\n"), "what goes into a header has no line break");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    struct bytes text = {(const char *)data, len};
    struct error err;
    struct kube_auth auth;
    if (kube_plugin_parse(&pool, "client.authentication.k8s.io/v1", text, &auth, &err))
        require_one_line(auth.authorization);

    struct kube_config_files files = {0};
    if (!kube_config_add(&pool, &files, "/dev/null/config", text, &err))
        return 0;
    /* The fuzzer must not read files of its own choosing. */
    AUTO_BUF struct buf flat = {0};
    doc_add_line(&flat, files.items[0].value);
    if (strstr(buf_text(&flat), ":\"/"))
        return 0;

    struct kube_config config = {0};
    if (!kube_config_pick(&pool, &files, NULL, &config, &err))
        return 0;
    require_one_line(config.cluster.url);
    require_one_line(config.user.auth.authorization);
    for (size_t i = 0; i < config.user.impersonation.count; i++)
        require_one_line(config.user.impersonation.items[i]);
    require(config.cluster.is_https || !config.user.auth.authorization, "no token in the clear");
    return 0;
}
