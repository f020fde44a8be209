/* Decides where libcurl may send a password, and which certificate authorities it trusts. */
#ifndef INSTR_CLI_PUSH_TRANSPORT_SECURITY_H
#define INSTR_CLI_PUSH_TRANSPORT_SECURITY_H

#include "cli/push/credentials.h"

#include <curl/curl.h>

struct transport_options {
    const char *ca_file; /* null for the system's authorities */
    bool allow_plain_http;
};

/* Configures `curl` for requests to `url`. Fails if the password would travel unencrypted beyond
 * loopback and `allow_plain_http` is false. Resolves no name and opens no connection. */
bool transport_configure_security(CURL *curl, CURLU *url, const struct credentials *credentials,
                                  struct transport_options options, GError **error);

#endif
