/* What is kept of jobs that could not be written. */
#ifndef INSTR_COLLECTORD_PIPELINE_BACKLOG_H
#define INSTR_COLLECTORD_PIPELINE_BACKLOG_H

#include "collectord/pipeline/job.h"

/* The `command` of a process or run that stands for many. The process has pid 0. */
#define OUTAGE_PROCESSES_COMMAND "(processes during a full disk)"

/* Shrinks `jobs`, after a failed transaction, to what must still be written: chunks become gaps,
 * one per thread and reason. Of a long backlog it also drops the threads that have ended, whose
 * gaps go to their process, and then merges the processes that have ended into one per run, and the
 * runs that have ended into one. A gap with all their events spans each merged process. */
void backlog_compact(GQueue *jobs);

#endif
