/* Judges objects as if a server had returned them, for tests/pod_setup.bats.
 * Reads [SENT, RETURNED] on each line, and prints "ok" or the refusal. */
#include <stdio.h>

#include "backend/pod/spec.h"

int main(void)
{
    doc_init();
    for (;;) {
        json_auto_t *pair = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
        if (!pair)
            return feof(stdin) ? EXIT_WELL : EXIT_USAGE;
        json_t *sent = json_array_get(pair, 0);
        const struct pod_spec spec = {.namespace = "test", .agent = sent, .pod = sent};
        struct error err;
        AUTO_POOL struct pool pool = {0};
        struct pod_admission admission;
        json_t *got = json_array_get(pair, 1);
        if (doc_is(sent, "Pod") ? pod_check_admitted(&pool, &spec, got, &admission, &err)
                                : pod_check_agent(&spec, got, &err))
            puts("ok");
        else
            printf("%s: %s\n", reason_name(err.reason), err.message);
    }
}
