/* The file of the daemon's listening socket: creates it, restores it if it is deleted, and removes
 * it at the end. */
#ifndef INSTR_COLLECTORD_MAIN_SOCKET_FILE_H
#define INSTR_COLLECTORD_MAIN_SOCKET_FILE_H

#include "collectord/main/options.h"

struct socket_file {
    char *path;
    const char *group;
    bool is_default;   /* the path was not given by the user */
    bool is_activated; /* the socket is systemd's, and so is restoring or removing its file */
    bool is_lost;      /* the path does not lead to the socket, and that has been reported */
    int descriptor;    /* O_PATH, which keeps its inode number from being reused; or -1 */
};

/* Returns the listening socket, or -1. Either way, the caller must call socket_file_close. */
int socket_file_open(struct socket_file *file, const struct options *options, GError **error);
/* Raises an alarm if the file was deleted or replaced. Returns a new listening socket if the path
 * was empty, and otherwise -1. */
int socket_file_restore(struct socket_file *file);
/* Leaves the file of a successor that has taken the path. */
void socket_file_close(struct socket_file *file);

#endif
