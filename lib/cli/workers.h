/* Answers a stream of documents, several at a time. */
#pragma once

#include "cli/tool.h"
#include "run/lifecycle/lifecycle.h"

struct stream_options {
    int64_t jobs;
    int64_t warm_count; /* of sandboxes that are kept ready beside the runs */
    bool keeps_order;
    enum format format;
    int result_fd; /* or -1 */
};

/* Writes each answer to stdout, and returns the highest exit code among them. */
enum exit_code workers_answer_all(const struct lifecycle *lifecycle, struct source *source,
                                  const struct stream_options *options);
