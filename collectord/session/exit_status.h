/* A process that calls _exit() from uninstrumented code cannot announce its end, and looks as if it
 * had crashed. From Linux 6.15 on, the kernel tells the difference to the holder of a pidfd, once
 * the parent has reaped the process. */
#ifndef INSTR_COLLECTORD_SESSION_EXIT_STATUS_H
#define INSTR_COLLECTORD_SESSION_EXIT_STATUS_H

#include "collectord/pipeline/pipeline.h"

/* A pidfd for the peer of `socket`, or -1. */
int exit_status_open_pidfd(int socket);

/* Adds a process that was stored as PROCESS_ABRUPT to `watches`. Takes over `pidfd`. */
void exit_status_watch(GQueue *watches, int pidfd, const struct process_entry *entry);
/* Stores those of `watches` that have turned out to have exited as PROCESS_EXITED, and removes all
 * whose status is known. */
void exit_status_poll(GQueue *watches, struct pipeline *pipeline);
void exit_status_clear(GQueue *watches);

#endif
