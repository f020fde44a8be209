/* A process's clock, event accounting and rejection. */
#ifndef INSTR_COLLECTORD_SESSION_PROCESS_H
#define INSTR_COLLECTORD_SESSION_PROCESS_H

#include "collectord/session/state.h"

uint64_t process_get_wall_time(const struct process *process, uint64_t monotonic_ns);
/* The present on the process's timeline, which does not change when the machine's clock is set. */
uint64_t process_get_now_ns(const struct process *process);
/* Null if it shares no file. */
struct mapping_header *process_get_header(const struct process *process);

void process_submit_job(struct process *process, struct job job);
void process_count_received(struct process *process, uint64_t event_count);
/* `serial` is that of a thread, or 0 for the whole process. */
void process_add_gap(struct process *process, uint32_t serial, uint64_t start_ns, uint64_t end_ns,
                     uint64_t lost_events, enum gap_reason reason);
/* Has a flight recorder store what it holds of the process, up to `time_ns`. */
void process_take_snapshot(struct process *process, struct snapshot_record record);

/* Logs `cause` and shuts the connection down. Later frames and records are ignored. */
void process_reject(struct process *process, const char *cause);

#endif
