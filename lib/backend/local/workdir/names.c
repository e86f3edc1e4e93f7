#include "backend/local/workdir/names.h"

#include <string.h>

#include "contract/source/credential_names.h"
#include "core/base/path.h"
#include "core/base/text.h"

/* Each of these lists follows one that --input has too, and so has the last word. A directory named
 * .env is a virtualenv, and one named .docker mostly holds Dockerfiles. */
static const char more_secrets[] = "!.env/\n!.env.*/\n!.docker\n**/.docker/config.json\n"
                                   "**/.hg/hgrc\n**/git-crypt/keys\n!.npmrc\n";
static const char more_likely[] =
    ".env~\n\\#.env*\n**/secrets/**\n**/.secrets/**\n!*.pem\n!.yarnrc.yml\n";
static const char templates[] = "!*.example\n!*.sample\n!*.template\n!*.tmpl\n!*.dist\n"
                                "!*.example.*\n!*.sample.*\n!example.env\n!sample.env\n!*.d.ts\n";
/* A build makes these from sources with names such as credentials.ts. */
static const char code[] = "!*.[cdho]\n!*.cc\n!*.[ch]pp\n!*.go\n!*.rs\n!*.rb\n!*.php\n!*.java\n"
                           "!*.kt\n!*.class\n!*.cs\n!*.swift\n!*.py\n!*.py[ci]\n!*.[jt]s\n"
                           "!*.[cm][jt]s\n!*.[jt]sx\n!*.map\n!*.html\n!*.md\n!*.rst\n";
static const char key_names[] = "*.pem\n*.ppk\n*.p8\n*.asc\nid_*\n*[-_.]key\n*[-_]rsa\n"
                                "*[-_]ecdsa\n*[-_]ed25519\n*privkey*\n*private[-_]key*\n!*.pub\n";
static const char settings_names[] = ".npmrc\n.yarnrc.yml\n";

static struct ignore_rules rules_of(struct pool *pool, const char *const lists[])
{
    struct ignore_rules rules = {0};
    for (; *lists; lists++)
        ignore_add_lines(pool, &rules, bytes_of(*lists));
    return rules;
}

#define RULES(...) rules_of(pool, (const char *const[]){__VA_ARGS__, NULL})

struct name_rules name_rules_make(struct pool *pool)
{
    return (struct name_rules){
        RULES(credential_names, more_secrets, templates),
        RULES(likely_credential_names, more_likely, templates, code),
        RULES(key_names, templates, code),
        RULES(settings_names),
    };
}

static bool matches(const struct ignore_rules *rules, const char *path, bool is_dir)
{
    return ignore_match(rules, path, is_dir) == MATCH_PLAIN;
}

static enum finding_kind judge_in_git_top(const char *name)
{
    if (strstr(name, "config") || ends_with(name, ".inc"))
        return FOUND_GIT_CONFIG;
    if (strstr(name, "credentials"))
        return FOUND_SECRET;
    return strcmp(name, "FETCH_HEAD") == 0 ? FOUND_GIT_LOG : 0;
}

enum finding_kind name_judge(const struct name_rules *rules, enum zone zone, const char *path,
                             bool is_dir)
{
    const char *name = path_basename(path);
    if (zone > ZONE_GIT_TOP)
        return zone == ZONE_GIT_LOGS && !is_dir ? FOUND_GIT_LOG : 0;
    if (zone == ZONE_DEPENDENCIES)
        return starts_with(name, ".env") && matches(&rules->secrets, path, is_dir) ? FOUND_SECRET
                                                                                   : 0;
    if (matches(&rules->secrets, path, is_dir))
        return FOUND_SECRET;
    if (is_dir)
        return 0;
    if (zone == ZONE_GIT_TOP && judge_in_git_top(name))
        return judge_in_git_top(name);
    if (matches(&rules->settings, path, false))
        return FOUND_SETTINGS;
    if (matches(&rules->likely, path, false))
        return FOUND_LIKELY;
    return matches(&rules->keys, path, false) ? FOUND_KEY_NAME : 0;
}

bool is_gits_directory(const char *name)
{
    static const char *const names[] = {"objects",   "refs",         "logs",        "modules",
                                        "worktrees", "lfs",          "rr-cache",    "reftable",
                                        "hooks",     "info",         "branches",    "remotes",
                                        "sequencer", "rebase-merge", "rebase-apply"};
    return name_index(names, LEN(names), name) >= 0;
}

/* Those such as ORIG_HEAD are in capitals. */
bool is_gits_file(const char *name)
{
    static const char *const names[] = {"config", "config.worktree", "description",
                                        "index",  "packed-refs",     "shallow"};
    return name_index(names, LEN(names), name) >= 0 || starts_with(name, "sharedindex.") ||
           !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")];
}

enum zone zone_of_directory(enum zone parent, const char *name)
{
    static const char *const installed[] = {"node_modules", "site-packages", "dist-packages"};
    if (parent == ZONE_GIT_OBJECTS)
        return strcmp(name, "pack") == 0 ? ZONE_GIT_PACKS : ZONE_NOT_SEARCHED;
    if (parent != ZONE_GIT_TOP)
        return parent == ZONE_PROJECT && name_index(installed, LEN(installed), name) >= 0
                   ? ZONE_DEPENDENCIES
                   : parent;
    if (strcmp(name, "objects") == 0)
        return ZONE_GIT_OBJECTS;
    if (strcmp(name, "logs") == 0)
        return ZONE_GIT_LOGS;
    if (strcmp(name, "lfs") == 0)
        return ZONE_NOT_SEARCHED;
    return is_gits_directory(name) && strcmp(name, "hooks") != 0 ? ZONE_GIT_OTHER : ZONE_PROJECT;
}
