/* Descriptors that identify a file. Each function accepts -1, which is at no path and has left
 * none. */
#ifndef INSTR_COLLECTORD_BASE_FILE_IDENTITY_H
#define INSTR_COLLECTORD_BASE_FILE_IDENTITY_H

bool is_file_at_path(int descriptor, const char *path);
/* True if `path` leads to another file or to none. False if it cannot be examined. */
bool has_file_left_path(int descriptor, const char *path);

/* Closes `*descriptor`, and sets it to -1. */
void clear_descriptor(int *descriptor);

#endif
