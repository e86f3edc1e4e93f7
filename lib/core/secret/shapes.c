#include "core/secret/shapes.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

enum shape {
    SHAPE_TOKEN,       /* the marker, then letters, digits and `others` */
    SHAPE_ASSIGNMENT,  /* a name that ends in the marker, in any case, set to a quoted string */
    SHAPE_USERINFO,    /* user:password@ */
    SHAPE_PRIVATE_KEY, /* the body of a PEM block */
};

static const struct pattern {
    const char *marker; /* at least MARKER_MIN bytes */
    const char *kind;
    enum shape shape;
    size_t len_min; /* of what follows the marker */
    const char *others;
} patterns[] = {
    {"AKIA", "an AWS access key", SHAPE_TOKEN, 16, ""},
    {"ASIA", "an AWS access key", SHAPE_TOKEN, 16, ""},
    {"AIza", "a Google API key", SHAPE_TOKEN, 35, "_-"},
    {"ya29.", "a Google access token", SHAPE_TOKEN, 40, "_-."},
    {"ghp_", "a GitHub token", SHAPE_TOKEN, 36, ""},
    {"gho_", "a GitHub token", SHAPE_TOKEN, 36, ""},
    {"ghu_", "a GitHub token", SHAPE_TOKEN, 36, ""},
    {"ghs_", "a GitHub token", SHAPE_TOKEN, 36, ""},
    {"ghr_", "a GitHub token", SHAPE_TOKEN, 36, ""},
    {"github_pat_", "a GitHub token", SHAPE_TOKEN, 36, "_"},
    {"glpat-", "a GitLab token", SHAPE_TOKEN, 20, "_-"},
    {"xoxb-", "a Slack token", SHAPE_TOKEN, 20, "-"},
    {"xoxp-", "a Slack token", SHAPE_TOKEN, 20, "-"},
    {"xapp-", "a Slack token", SHAPE_TOKEN, 20, "-"},
    {"hooks.slack.com/services/", "a Slack webhook", SHAPE_TOKEN, 40, "/"},
    {"sk_live_", "a Stripe key", SHAPE_TOKEN, 20, ""},
    {"rk_live_", "a Stripe key", SHAPE_TOKEN, 20, ""},
    {"sk-", "an API key", SHAPE_TOKEN, 32, "_-"},
    {"hf_", "a Hugging Face token", SHAPE_TOKEN, 34, ""},
    {"npm_", "an npm token", SHAPE_TOKEN, 36, ""},
    {"pypi-AgE", "a PyPI token", SHAPE_TOKEN, 50, "_-"},
    {"SG.", "a SendGrid key", SHAPE_TOKEN, 60, "_-."},
    {"eyJhbGci", "a JSON Web Token", SHAPE_TOKEN, 56, "_-."},
    {"Bearer ", "a bearer token", SHAPE_TOKEN, 24, "_-.~+/="},
    {"-----BEGIN ", "a private key", SHAPE_PRIVATE_KEY, 40},
    {"://", "a password", SHAPE_USERINFO, 6},
    {"password", "a password", SHAPE_ASSIGNMENT, 8},
    {"passwd", "a password", SHAPE_ASSIGNMENT, 8},
    {"secret", "a secret", SHAPE_ASSIGNMENT, 12},
    {"secret_key", "a secret key", SHAPE_ASSIGNMENT, 12},
    {"access_key", "an access key", SHAPE_ASSIGNMENT, 16},
    {"api_key", "an API key", SHAPE_ASSIGNMENT, 16},
    {"api-key", "an API key", SHAPE_ASSIGNMENT, 16},
    {"apikey", "an API key", SHAPE_ASSIGNMENT, 16},
    {"token", "a token", SHAPE_ASSIGNMENT, 16},
};

/* No attempt that fails looks further than a few of these, which keeps the search linear. */
enum { LOOK_MAX = 256, MARKER_MIN = 3 };

/* For each of a marker's first bytes, the set of patterns that allow it there. */
static uint64_t allowed_at[MARKER_MIN][UINT8_MAX + 1];
/* For each byte, the set of patterns whose tokens can hold it. */
static uint64_t allowed_in_token[UINT8_MAX + 1];
_Static_assert(LEN(patterns) <= 64, "a set of patterns is one word");

static void index_markers(void)
{
    for (int c = 0; c <= UINT8_MAX; c++)
        allowed_in_token[c] = isalnum(c) ? UINT64_MAX : 0;
    for (size_t i = 0; i < LEN(patterns); i++) {
        for (const char *c = patterns[i].others; c && *c; c++)
            allowed_in_token[(uint8_t)*c] |= UINT64_C(1) << i;
        for (size_t at = 0; at < MARKER_MIN; at++) {
            const uint8_t c = (uint8_t)patterns[i].marker[at];
            allowed_at[at][c] |= UINT64_C(1) << i;
            if (patterns[i].shape == SHAPE_ASSIGNMENT)
                allowed_at[at][toupper(c)] |= UINT64_C(1) << i;
        }
    }
}

static bool is_among(struct bytes text, size_t at, const char *set)
{
    for (; at < text.len && *set; set++) /* too short for strchr to pay */
        if (*set == text.data[at])
            return true;
    return false;
}

static size_t end_of_word(struct bytes text, size_t at, const char *others, size_t len_max)
{
    const size_t end = at + MIN(len_max, text.len - at);
    while (at < end && (isalnum((uint8_t)text.data[at]) || is_among(text, at, others)))
        at++;
    return at;
}

static size_t skip(struct bytes text, size_t at, const char *set)
{
    const size_t end = at + LOOK_MAX;
    while (at < end && is_among(text, at, set))
        at++;
    return at;
}

static bool is_placeholder(const char *value, size_t len)
{
    static const char *const words[] = {"example", "xxxx",   "your",   "placeholder", "changeme",
                                        "dummy",   "sample", "redact", "password",    "000000"};
    char text[LOOK_MAX + 1] = "";
    memcpy(text, value, MIN(len, LOOK_MAX));
    for (size_t i = 0; i < LEN(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

/* Names and prose seldom go back and forth between capitals, small letters and digits. */
static bool looks_generated(const char *value, size_t len, size_t changes_min)
{
    enum kind { OTHER, SMALL, CAPITAL, DIGIT, KINDS };
    static const uint8_t kinds[UINT8_MAX + 1] = {
        ['a' ... 'z'] = SMALL, ['A' ... 'Z'] = CAPITAL, ['0' ... '9'] = DIGIT};
    static const bool is_change[KINDS][KINDS] = {[SMALL] = {[CAPITAL] = true, [DIGIT] = true},
                                                 [CAPITAL] = {[DIGIT] = true},
                                                 [DIGIT] = {[SMALL] = true, [CAPITAL] = true}};
    size_t changes = 0;
    for (size_t i = 1; i < len && changes < changes_min; i++)
        changes += is_change[kinds[(uint8_t)value[i - 1]]][kinds[(uint8_t)value[i]]];
    return changes >= changes_min && !is_placeholder(value, len);
}

static bool has_digit(const char *value, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if (isdigit((uint8_t)value[i]))
            return true;
    return false;
}

static bool take(struct secret *secret, const struct pattern *pattern, size_t start, size_t end)
{
    *secret = (struct secret){pattern->kind, start, end - start};
    return true;
}

/* Short words between dashes, as in a URL's sk-telecom-5g-q3-2024-earnings. */
static bool is_slug(const char *value, size_t len)
{
    enum { WORD_MAX = 19 };
    bool has_word = false;
    for (size_t i = 0, run = 0; i < len; i++) {
        const uint8_t c = (uint8_t)value[i];
        run = isalnum(c) ? run + 1 : 0;
        if (isupper(c) || run > WORD_MAX)
            return false;
        has_word |= islower(c) && !isxdigit(c);
    }
    return has_word;
}

/* Whether the marker could not be the end of an ordinary word, as in task- or SLOVAKIA. */
static bool is_distinctive(const struct pattern *pattern)
{
    return strlen(pattern->marker) > MARKER_MIN && pattern->len_min > 16;
}

static bool starts_word(struct bytes text, size_t start)
{
    const bool follows_escape = start > 1 && text.data[start - 2] == '\\';
    return start == 0 || !isalnum((uint8_t)text.data[start - 1]) || follows_escape;
}

static size_t token_len(struct bytes text, size_t at, const struct pattern *pattern, size_t len_max)
{
    const uint64_t own = UINT64_C(1) << (pattern - patterns);
    const size_t most = MIN(len_max, text.len - at);
    size_t len = 0;
    while (len < most && (allowed_in_token[(uint8_t)text.data[at + len]] & own))
        len++;
    return len;
}

/* How much of a word that was no token need not be tried again. The rest of a word has no more
 * changes than all of it, so a word that is full of markers is read about once. */
static size_t hopeless_len(const char *word, size_t len, const struct pattern *pattern)
{
    enum { OVERLAP = 64 }; /* enough of a token to tell it by */
    if (len == LOOK_MAX)
        return LOOK_MAX - OVERLAP;
    return len < pattern->len_min || !is_placeholder(word, len) ? len : 0;
}

/* If it is none, `try_from` is where the next such marker that is worth trying can start. */
static bool match_token(struct bytes text, size_t at, const struct pattern *pattern,
                        size_t *try_from, struct secret *secret)
{
    const size_t start = at - strlen(pattern->marker);
    const size_t len = token_len(text, at, pattern, LOOK_MAX);
    /* An AWS key is in capitals, and may have no digit at all. */
    size_t changes_min = pattern->len_min > 16 ? 3 : 0;
    if (len >= pattern->len_min && looks_generated(text.data + at, len, changes_min) &&
        (changes_min > 0 ? !is_slug(text.data + at, len) : len == pattern->len_min))
        return take(secret, pattern, start, at + token_len(text, at, pattern, SIZE_MAX));
    *try_from = start + hopeless_len(text.data + at, len, pattern) + 1;
    return false;
}

/* Without the blanks, brackets and dollar signs of prose and templates. */
#define VALUE_PUNCTUATION "!#%&*+-./:=?@^_|~"

/* The length of the word that ends at `end`, if it tells of a place in a list or an identifier. */
static size_t paging_word_len(struct bytes text, size_t end)
{
    static const char *const words[] = {"page",     "paging",       "pagination",   "next",
                                        "prev",     "previous",     "cursor",       "skip",
                                        "delta",    "sync",         "resume",       "forward",
                                        "backward", "sequence",     "idempotency",  "publickey",
                                        "continue", "continuation", "clientrequest"};
    for (size_t i = 0; i < LEN(words); i++) {
        const size_t len = strlen(words[i]);
        if (end >= len && strncasecmp(text.data + end - len, words[i], len) == 0)
            return len;
    }
    return 0;
}

/* Whether the name before "token" has only such words. STATUSPAGE_TOKEN and fb_page_token are
 * credentials. */
static bool names_no_credential(struct bytes text, size_t start)
{
    enum { WORDS_MAX = 3 };
    for (int i = 0; i < WORDS_MAX; i++) {
        start -= start > 0 && is_among(text, start - 1, "_-.");
        const size_t len = paging_word_len(text, start);
        if (len == 0)
            return false;
        start -= len;
        if (starts_word(text, start - (start > 0 && text.data[start - 1] == '_')))
            return true;
    }
    return false;
}

/* A blockchain's address or an AWS resource's name, which are public. */
static bool is_reference(const char *value, size_t len)
{
    enum { ADDRESS_LEN = 42 };
    return (len == ADDRESS_LEN && strncmp(value, "0x", 2) == 0) ||
           strncmp(value, "arn:aws", 7) == 0;
}

static bool match_assignment(struct bytes text, size_t at, const struct pattern *pattern,
                             struct secret *secret)
{
    const size_t start = at - strlen(pattern->marker);
    at = skip(text, skip(text, at, "\"']"), " \t");
    if (!is_among(text, at, "=:"))
        return false;
    at = skip(text, at + 1, " \t");
    if (!is_among(text, at, "\"'`") || is_among(text, at + 1, "/.~%"))
        return false;
    const char *value = text.data + ++at;
    const size_t len = end_of_word(text, at, VALUE_PUNCTUATION, LOOK_MAX) - at;
    bool is_closed = len == LOOK_MAX || (at + len < text.len && value[len] == value[-1]);
    return is_closed && len >= pattern->len_min && has_digit(value, len) &&
           !memmem(value, len, "://", 3) && looks_generated(value, len, pattern->len_min / 5) &&
           !is_reference(value, len) &&
           !(strcmp(pattern->marker, "token") == 0 && names_no_credential(text, start)) &&
           take(secret, pattern, at, end_of_word(text, at, VALUE_PUNCTUATION, SIZE_MAX));
}

static bool match_userinfo(struct bytes text, size_t at, const struct pattern *pattern,
                           struct secret *secret)
{
    at = end_of_word(text, at, "%+-._~", LOOK_MAX);
    if (!is_among(text, at++, ":"))
        return false;
    const size_t len = end_of_word(text, at, "!%&*+-.=^_~", LOOK_MAX) - at;
    return len >= pattern->len_min && is_among(text, at + len, "@") &&
           looks_generated(text.data + at, len, 1) && take(secret, pattern, at, at + len);
}

/* In source code the lines of a key lie among quotes, escapes and operators. */
static bool match_private_key(struct bytes text, size_t at, const struct pattern *pattern,
                              struct secret *secret)
{
    const size_t label_end = end_of_word(text, at, " ", LOOK_MAX);
    if (!memmem(text.data + at, label_end - at, "PRIVATE KEY", strlen("PRIVATE KEY")))
        return false;
    const size_t start = skip(text, label_end, "-");
    const size_t end = start + MIN(LOOK_MAX, text.len - start);
    bool has_fields = false; /* as "Proc-Type: 4,ENCRYPTED", after which any word may come */
    for (at = start; at < end;) {
        const size_t word_end = end_of_word(text, at, "+/-", LOOK_MAX);
        if (word_end - at >= pattern->len_min && isalnum((uint8_t)text.data[at])) {
            const char *footer = memmem(text.data + at, text.len - at, "-----", strlen("-----"));
            return take(secret, pattern, start, footer ? (size_t)(footer - text.data) : text.len);
        }
        has_fields |= word_end > at && is_among(text, word_end, ":");
        if (word_end - at > 1 && !has_fields)
            return false;
        at = word_end + 1;
    }
    return false;
}

static bool match(struct bytes text, size_t at, const struct pattern *pattern, bool is_unseparated,
                  size_t *try_from, struct secret *secret)
{
    const size_t len = strlen(pattern->marker);
    if (len > text.len - at)
        return false;
    const int order = pattern->shape == SHAPE_ASSIGNMENT
                          ? strncasecmp(text.data + at, pattern->marker, len)
                          : memcmp(text.data + at, pattern->marker, len);
    if (order != 0)
        return false;
    if (pattern->shape == SHAPE_ASSIGNMENT)
        return match_assignment(text, at + len, pattern, secret);
    if (pattern->shape == SHAPE_USERINFO)
        return match_userinfo(text, at + len, pattern, secret);
    if (pattern->shape == SHAPE_PRIVATE_KEY)
        return match_private_key(text, at + len, pattern, secret);
    const bool may_start = (is_unseparated && is_distinctive(pattern)) || starts_word(text, at);
    return may_start && match_token(text, at + len, pattern, try_from, secret);
}

bool secret_find(struct bytes text, bool is_unseparated, struct secret *secret)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const uint8_t *data = (const uint8_t *)text.data;
    if (text.len < MARKER_MIN)
        return false;
    pthread_once(&once, index_markers);
    size_t try_from[LEN(patterns)] = {0};
    for (size_t at = secret->offset + secret->len; at <= text.len - MARKER_MIN; at++) {
        uint64_t set =
            allowed_at[0][data[at]] & allowed_at[1][data[at + 1]] & allowed_at[2][data[at + 2]];
        for (; set; set &= set - 1) {
            const int i = __builtin_ctzll(set);
            if (at >= try_from[i] &&
                match(text, at, &patterns[i], is_unseparated, &try_from[i], secret))
                return true;
        }
    }
    return false;
}

bool secret_next(struct bytes text, struct secret *secret)
{
    return secret_find(text, false, secret);
}
