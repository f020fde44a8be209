/* Notes that qualify a result, such as gaps and estimates. Each function adds to the trace's notes.
 */
#ifndef INSTR_CLI_FRAMEWORK_NOTES_H
#define INSTR_CLI_FRAMEWORK_NOTES_H

#include "cli/framework/query.h"
#include "schema/format/summary.h"

/* Notes sampling, the gaps that `selection` overlaps, and a process whose end is unknown. */
void add_gap_notes(const struct selection *selection);
/* Notes the first selected process whose end is unknown. */
void add_unknown_end_note(const struct selection *selection);
/* Notes the reason for an empty result. */
void add_empty_result_note(struct query *query);
/* Whether all events of the selection were lost or not stored, so that an empty result proves
 * nothing. */
bool is_run_unrecorded(struct query *query);
/* Whether the selection is a sample, or has events that the command cannot read because they were
 * not stored. */
bool is_recording_partial(struct query *query);
/* Notes how many functions could not be instrumented, if any. */
void add_skipped_functions_note(struct query *query);
/* Notes that the 'heap' preset does not trace leaf functions, if that applies. */
void add_untraced_leaves_note(struct query *query);
/* Notes the functions whose calls were recorded at some times and only counted at others, if any.
 */
void add_counted_calls_note(struct query *query);
/* Notes that a ranking of the calls in `summary` lacks the short untimed ones, if it has any. */
void add_unranked_calls_note(struct query *query, const struct summary *summary);
/* Notes the error bound of percentiles, in the table format, or that they leave out calls. */
void add_percentile_note(struct query *query, bool has_untimed_calls);

/* Prints the notes that are not yet printed to stderr. */
void print_notes(struct query *query);
/* Returns the largest N for which a selected process records one event in N; 1 without sampling. */
uint64_t selection_get_sample_period(const struct selection *selection);

#endif
