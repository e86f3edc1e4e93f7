/* revoke_lease < RECORD: revokes a lease from a run's record, with the policy in force. */
#include <stdio.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "run/credential/lease.h"

int main(void)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf text = {0};
    struct error err = {0};
    struct policy policy;
    doc_init();
    if (!fd_read_all(STDIN_FILENO, MIB, &text))
        return EXIT_USAGE;
    json_t *record = doc_keep(&pool, doc_parse(buf_bytes(&text), 1, &err));
    if (record && policy_load(&pool, NULL, &policy, &err) &&
        lease_revoke_recorded(&policy, record, &err))
        return EXIT_WELL;
    (void)fprintf(stderr, "%s\n", err.message);
    return EXIT_HOST;
}
