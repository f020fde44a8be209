/* Permissions of a file that is derived from other files. */
#ifndef INSTR_CLI_OUTPUT_PERMISSIONS_H
#define INSTR_CLI_OUTPUT_PERMISSIONS_H

/* Sets the group and mode of `descriptor`, a new file with mode 0600, to give other users the
 * access that the umask and every file in `paths` (null-terminated) allow them. Reads the umask by
 * setting it, so no other thread may be creating a file. */
void inherit_permissions(int descriptor, const char *const *paths);

#endif
