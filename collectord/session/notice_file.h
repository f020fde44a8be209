/* The collector's side of the notice file (proto/notices.h). */
#ifndef INSTR_COLLECTORD_SESSION_NOTICE_FILE_H
#define INSTR_COLLECTORD_SESSION_NOTICE_FILE_H

#include "proto/notices.h"

/* Opens the file beside `socket_path`, with the notices that an earlier collector has left in it,
 * or creates it with the socket's permissions. If that fails, logs it, and the other functions do
 * nothing. */
struct notice_file *notice_file_open(const char *socket_path);
/* Makes notice_file_close leave the file, because a process may outlive the collector. */
void notice_file_keep(struct notice_file *file);
/* Deletes the file, unless it is to be kept or has unread notices. */
void notice_file_close(struct notice_file *file);
/* Creates the file for a collector that is about to open it. */
void notice_file_create(const char *socket_path);
/* Deletes the file beside `socket_path`. */
void notice_file_remove(const char *socket_path);

void notice_file_send_heartbeat(struct notice_file *file);
/* While the heartbeat is suspended, processes give up on a collector that cannot accept them.
 * notice_file_count_accept also resumes it. */
void notice_file_suspend_heartbeat(struct notice_file *file, bool is_suspended);
/* To be called after each accept() that succeeds, or that finds the backlog empty. */
void notice_file_count_accept(struct notice_file *file, bool is_backlog_empty);

/* Returns false to get `notice` again at the next read. Its `cause` is valid and not
 * NOTICE_WITHDRAWN; nothing else in it is trusted. */
typedef bool (*notice_handler)(const struct notice_content *notice, void *context);
/* Passes each new or changed notice to `handler`. Then creates the file anew if it was deleted or
 * truncated. */
void notice_file_read(struct notice_file *file, notice_handler handler, void *context);

#endif
