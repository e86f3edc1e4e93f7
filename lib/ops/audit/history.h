/* What must be remembered of a run's earlier records to judge its later ones. It is bounded, and it
 * is JSON, so that a cursor can keep it. */
#pragma once

#include "core/json/json.h"

/* Each is an object, by run. */
struct run_history {
    json_t *all;       /* holds the others */
    json_t *pending;   /* the record that first said that the clean-up is pending */
    json_t *denials;   /* how many requests reached for a host or a secret */
    json_t *cancelled; /* the cancel's time, until an alert is raised */
    json_t *started;   /* the part of the start record that goes into a span */
};

/* `saved` is an earlier `all`, or NULL. */
struct run_history run_history_new(struct pool *pool, json_t *saved);

/* These take one of the objects, and any record of the run. */
json_t *history_get(const json_t *table, const json_t *record);
/* Takes `value`. A full table forgets its oldest run. */
void history_set(json_t *table, const json_t *record, json_t *value);
void history_forget(json_t *table, const json_t *record);

/* Whether the record is its run's last word. A replay is refused under the digest of a run that may
 * still go on. */
bool record_ends_run(const json_t *record);
