/* A new file that appears at its path only when it is complete. Until then it has no name
 * (O_TMPFILE), so it is gone however the process ends. On a file system without O_TMPFILE, such as
 * NFS, it has a temporary name that a handler of the termination signals removes. */
#ifndef INSTR_CLI_OUTPUT_PENDING_FILE_H
#define INSTR_CLI_OUTPUT_PENDING_FILE_H

struct pending_file {
    int descriptor;       /* readable and writable; the mode is 0600 */
    char *path;           /* the final path */
    char *temporary_path; /* null while the file has no name */
    bool is_exclusive;    /* committing fails with EEXIST instead of replacing a file */
};

/* Returns null and sets errno on failure. A process has at most one pending file at a time. */
struct pending_file *pending_file_create(const char *path);
/* Gives the file its final path. Returns false and sets errno on failure. */
bool pending_file_commit(struct pending_file *file);
/* Deletes the file unless it was committed. Accepts null. */
void pending_file_free(struct pending_file *file);

#endif
