/* The time that a result is ranked and drawn by: that of --state, or else the default, which in
 * output for people leaves out idle time. */
#ifndef INSTR_CLI_FRAMEWORK_TIME_VIEW_H
#define INSTR_CLI_FRAMEWORK_TIME_VIEW_H

#include "cli/framework/query.h"
#include "schema/analysis/calls/call_tree.h"
#include "schema/analysis/calls/idle_time.h"

struct time_view {
    struct catalog *catalog;
    enum time_state state; /* STATE_CPU if `is_active` */
    bool is_active;        /* it also has the blocked time that is not idle */
    struct time_breakdown breakdown;
};

/* Chooses the view of the functions in `summary`. Fails if --state needs states that it lacks. */
bool time_view_choose(struct time_view *view, const struct query *query,
                      const struct summary *summary, GError **error);
/* As time_view_choose, for the stacks of `tree`. Also applies the view to `tree`, and adds its
 * note.
 */
bool time_view_choose_for_tree(struct time_view *view, const struct query *query,
                               struct call_tree *tree, GError **error);
/* Sets the weights of all nodes of `tree` to their times in `view`. */
void time_view_apply_to_tree(const struct time_view *view, struct call_tree *tree);
/* Returns a note on the time that a default view leaves out or that is off the CPU, or null if
 * there is little. The caller frees it. */
char *time_view_format_note(const struct time_view *view, const struct query *query);
void time_view_add_note(const struct time_view *view, const struct query *query);

/* "wall", "active", "CPU", "blocked" or "runnable". */
const char *time_view_get_name(const struct time_view *view);
/* The part of `self_ns`, a self time of the function `key` that has `states`, that is in `view`. */
uint64_t time_view_get_self_ns(const struct time_view *view, uint64_t key,
                               const struct thread_states *states, uint64_t self_ns);
/* Whether `weight`, a time in `view` that was derived from `states`, rests on estimated states. */
bool time_view_is_estimate(const struct time_view *view, const struct thread_states *states,
                           uint64_t weight);

#endif
