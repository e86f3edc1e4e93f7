/* What a front end reports to. A front end finds what the code does; the checker holds that against
 * the policy and the grants, so that a target is judged alike in every language. */
#pragma once

#include "contract/lint/rule.h"
#include "core/base/buf.h"
#include "core/base/list.h"
#include "sandbox/jail/jail.h"

struct checker;

/* One place in the source, and what stands there. The checker copies what it keeps. */
struct call_site {
    const struct rule *rule;
    uint32_t line;           /* from 1 */
    uint32_t column;         /* from 1, in characters */
    const char *what;        /* begins the message: "os.system"; never a string from the source */
    const char *warn_reason; /* why it only warns, in place of the rule's advice; or NULL */
    const char *advice;      /* in place of the rule's, at any severity; or NULL */
};

/* What is known of a string before the program runs. All zero: nothing. */
struct known_text {
    struct bytes start;
    bool is_whole; /* nothing follows `start` */
};

void checker_block(struct checker *checker, struct call_site site);
void checker_warn(struct checker *checker, struct call_site site);
/* Blocks, and quotes the site's line in place of `what`, unless the file holds a secret. */
void checker_block_line(struct checker *checker, struct call_site site);
/* The checker chooses the rule for these: a Markdown fence, and the first carriage return that a
 * shell takes for part of a command. */
void checker_fence(struct checker *checker, uint32_t line);
void checker_stray_cr(struct checker *checker, struct call_site site);

/* Each of these blocks a target that is known to be out of bounds, warns of one that cannot be
 * worked out, and says nothing of one that is allowed. */

/* A write, move or delete. A relative path starts at /workspace; "~" is already JAIL_HOME. */
void checker_write(struct checker *checker, struct call_site site, struct known_text path);
/* Whether every sandbox has this directory, so that making sure of it writes nothing. */
bool path_is_system_directory(struct known_text path);
/* `method` is in capitals, or NULL where it is not known. */
void checker_request(struct checker *checker, struct call_site site, struct known_text url,
                     const char *method);
/* An HTTP client that is given a host, not a URL. `port` is 0 where it is not known. */
void checker_http_host(struct checker *checker, struct call_site site, struct known_text host,
                       int port);
/* Any other protocol, which reaches only the sandbox's own loopback. */
void checker_connect(struct checker *checker, struct call_site site, struct known_text host);

/* For the policy's forbidden calls and modules; the checker chooses the rule. `site.what` is the
 * resolved name: "pickle.loads", "xml.etree", "node:" taken off, or a shell command's basename. */
bool checker_forbids_calls(const struct checker *checker);
void checker_call(struct checker *checker, struct call_site site);
void checker_module(struct checker *checker, struct call_site site);

/* The file loads another that may be among the program's own, named as the language has it:
 * "pkg.mod", "..pkg.mod" or "pkg.*" in Python, and a path elsewhere. Where the name is not whole,
 * any file may be meant. */
void checker_depends_on(struct checker *checker, struct known_text name);
/* The file's tests mock `name`, which may be in an imported file that is checked later. */
void checker_mocks(struct checker *checker, const char *name);
struct strings checker_mocked_elsewhere(const struct checker *checker);
/* A shell looks for `name` on its PATH. */
void checker_runs(struct checker *checker, const char *name);

struct front_end {
    struct rules rules;
    /* `path` is relative to the workspace. Takes any bytes, in linear time and memory and a bounded
     * stack, and keeps no state between calls. What it cannot read is a finding of CLASS_SYNTAX. */
    void (*check)(struct checker *checker, const char *path, struct bytes source);
};

extern const struct front_end python_front_end;
extern const struct front_end shell_front_end;
extern const struct front_end javascript_front_end;
