/* The default paths of the store and the socket. */
#ifndef INSTR_COMMON_PATHS_H
#define INSTR_COMMON_PATHS_H

/* Returns $INSTR_DB, or else instr/instr.db in the XDG data directory. The caller frees the path.
 */
char *get_default_store_path(void);
/* Returns $INSTR_SOCKET, or else the runtime's default path, in which case `*is_standard` is true.
 * The caller frees the path. */
char *get_default_socket_path(bool *is_standard);

#endif
