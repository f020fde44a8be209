/* The ClickHouse user and password. They never come from the command line, which other users can
 * read. */
#ifndef INSTR_CLI_PUSH_CREDENTIALS_H
#define INSTR_CLI_PUSH_CREDENTIALS_H

#include "common/error.h"

/* Both null: the server's default user. */
struct credentials {
    char *user, *password;
};

/* Reads the file at `path`, which holds one line USER:PASSWORD, or the environment if `path` is
 * null. The caller clears `credentials` even on failure. */
bool credentials_read(struct credentials *credentials, const char *path, GError **error);
void credentials_clear(struct credentials *credentials);
/* Replaces the password in `text`, plain or in its HTTP Basic encoding, with "***". */
void credentials_redact(const struct credentials *credentials, GString *text);

#endif
