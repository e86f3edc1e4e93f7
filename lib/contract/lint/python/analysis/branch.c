/* Branches. Each arm logs what it overwrites and is undone at its end, and the outcomes of all arms
 * are then merged. So a branch costs what it changes, not what there is. */
#include "contract/lint/python/analysis/analysis.h"

void py_set(struct analysis *a, struct variable *variable, const struct value *value)
{
    if (variable->owner_arm < a->arm)
        STACK_PUSH(&a->undo, (struct change){variable, variable->value});
    variable->value = value;
}

struct fork py_fork(const struct analysis *a)
{
    return (struct fork){
        .first_outcome = a->outcomes.count,
        .outer_arm = a->arm,
        .was_unreachable = a->is_unreachable,
        .flow = FLOW_LEAVE,
    };
}

void py_enter_arm(struct analysis *a, struct fork *fork, bool is_unreachable)
{
    fork->first_undo = a->undo.count;
    a->arm = ++a->arm_count;
    a->is_unreachable |= is_unreachable;
}

/* Of an arm that does not fall through. Libraries and functions always stay, since a function that
 * is run later may name them. */
static bool outlasts_arm(const struct analysis *a, const struct variable *variable, bool is_skipped)
{
    const struct value *value = variable->value;
    if (value && value->kind > VALUE_INSTANCE &&
        (value->kind != VALUE_UNION || py_is_relevant(value)))
        return true;
    return !is_skipped && (a->flow != FLOW_LEAVE || variable->frame != a->frame);
}

void py_leave_arm(struct analysis *a, struct fork *fork)
{
    bool is_skipped = a->is_unreachable && !fork->was_unreachable;
    bool is_live = !is_skipped && a->flow == FLOW_ON;
    while (a->undo.count > fork->first_undo) {
        struct change change = a->undo.items[--a->undo.count];
        struct variable *variable = change.variable;
        if (variable->seen_in != a->arm && (is_live || outlasts_arm(a, variable, is_skipped)))
            STACK_PUSH(&a->outcomes, (struct change){variable, variable->value, is_live});
        variable->seen_in = a->arm;
        variable->value = change.value;
    }
    fork->live_arms += is_live;
    if (!is_skipped)
        fork->flow = MIN(fork->flow, a->flow);
    a->arm = fork->outer_arm;
    a->is_unreachable = fork->was_unreachable;
    a->flow = FLOW_ON;
}

void py_resume_after(struct analysis *a, const struct fork *fork, size_t end)
{
    if (!py_spend(a, end - fork->first_outcome))
        return;
    for (size_t i = fork->first_outcome; i < end; i++) {
        struct change outcome = a->outcomes.items[i];
        py_set(a, outcome.variable, py_join(a, outcome.variable->value, outcome.value));
    }
}

/* An arm that does not fall through cannot bring back the value from before the fork. */
static const struct value *new_options(struct analysis *a, const struct change *outcome)
{
    const struct value *before = outcome->variable->value;
    const struct value *added = NULL;
    if (!before || !outcome->value || !py_spend(a, option_count(outcome->value) / 2))
        return outcome->value;
    for (size_t i = 0; i < option_count(outcome->value); i++)
        if (!py_subsumes(before, option_at(outcome->value, i)))
            added = py_join(a, added, option_at(outcome->value, i));
    return added;
}

void py_merge(struct analysis *a, const struct fork *fork)
{
    const uint32_t gathered = ++a->arm_count;
    for (size_t i = fork->first_outcome; i < a->outcomes.count; i++) {
        const struct change *outcome = &a->outcomes.items[i];
        struct variable *variable = outcome->variable;
        const struct value *value = outcome->is_live ? outcome->value : new_options(a, outcome);
        variable->merged = py_join(a, variable->merged, value);
        variable->live_arms += outcome->is_live;
        variable->seen_in = gathered;
    }
    for (; a->outcomes.count > fork->first_outcome; a->outcomes.count--) {
        struct variable *variable = a->outcomes.items[a->outcomes.count - 1].variable;
        if (variable->seen_in != gathered)
            continue;
        bool is_set_by_all =
            fork->is_exhaustive && fork->live_arms > 0 && variable->live_arms == fork->live_arms;
        py_set(a, variable, py_join(a, is_set_by_all ? NULL : variable->value, variable->merged));
        variable->merged = NULL;
        variable->live_arms = 0;
        variable->seen_in = 0;
    }
    a->flow = fork->is_exhaustive ? fork->flow : FLOW_ON;
}
