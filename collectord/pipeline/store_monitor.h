/* Notices that the store's files were deleted, moved, replaced or overwritten, and connects the
 * store again where that is safe. Writer thread only. */
#ifndef INSTR_COLLECTORD_PIPELINE_STORE_MONITOR_H
#define INSTR_COLLECTORD_PIPELINE_STORE_MONITOR_H

#include "schema/store/store.h"

/* `store` is connected, and must outlive the monitor. */
struct store_monitor *store_monitor_new(struct store *store);
void store_monitor_free(struct store_monitor *monitor);

/* If the files of the connected store are no longer its own, removes its WAL from the directory,
 * disconnects it, and returns what happened, as in "was deleted". Otherwise returns null. */
const char *store_monitor_check(struct store_monitor *monitor);

/* Connects the disconnected store to its previous file if that is at its path, or else to a new
 * one if the path is empty, and says which in `*is_new`. Fails if another file is there. */
bool store_monitor_reconnect(struct store_monitor *monitor, bool *is_new, GError **error);

/* Allocates a little space in advance, so that gaps can be recorded and `instr-ctl gc` can work
 * after another program has filled the disk. A checkpoint gives that space back. */
void store_monitor_allocate_slack(struct store_monitor *monitor);

#endif
