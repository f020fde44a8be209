/* ClickHouse's HTTP interface. */
#ifndef INSTR_CLI_PUSH_CLICKHOUSE_H
#define INSTR_CLI_PUSH_CLICKHOUSE_H

#include "cli/push/transport_security.h"

struct clickhouse {
    const char *database; /* a plain identifier */
    /* The first failure. While it is set the calls below do nothing, so a sequence of calls needs
     * one check. */
    GError *error;

    const struct credentials *credentials;
    CURL *curl;
    CURLU *url;
    char *host;
    struct curl_slist *headers;
    size_t setting_count; /* how many of the profile overrides the server accepts */
};

/* Sends no request. The arguments must outlive `server`. The caller closes `server` even on
 * failure. */
void clickhouse_open(struct clickhouse *server, const char *url, const char *database,
                     const struct credentials *credentials, struct transport_options transport);
/* Frees the connection, and moves `server->error`, if set, to `error`. */
bool clickhouse_close(struct clickhouse *server, GError **error);

void clickhouse_execute(struct clickhouse *server, const char *statement, size_t size);
/* The rows of a SELECT, each a GStrv of `columns` texts that need no escapes. Empty after a
 * failure. The caller frees the array. */
G_GNUC_PRINTF(3, 4)
GPtrArray *clickhouse_select(struct clickhouse *server, unsigned columns, const char *format, ...);

#endif
