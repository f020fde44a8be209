/* A new store in a file that is known only by its descriptor, which SQLite's own VFS cannot open.
 * No journal or write-ahead log is created beside the file, so it must be discarded after an error.
 */
#ifndef INSTR_CLI_EXPORT_DESCRIPTOR_STORE_H
#define INSTR_CLI_EXPORT_DESCRIPTOR_STORE_H

#include "schema/store/store.h"

/* `descriptor` is an empty file, open for reading and writing, that no other process uses. It must
 * outlive the store. `path` is used only in error messages. Begins a transaction. */
struct store *descriptor_store_create(int descriptor, const char *path, GError **error);
/* Commits the transaction and completes the file. After this call, `store` may only be closed. */
bool descriptor_store_commit(struct store *store, GError **error);

#endif
