#include "cli/push/transport_security.h"

#include <arpa/inet.h>

static char *get_url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, 0);
    char *copy = g_strdup(text ? text : "");
    curl_free(text);
    return copy;
}

static bool is_https(CURLU *url)
{
    g_autofree char *scheme = get_url_part(url, CURLUPART_SCHEME);
    return g_str_equal(scheme, "https");
}

/* libcurl normalizes numeric hosts, and maps "localhost" to loopback without the resolver. Any
 * other name could resolve to any address. */
static bool is_loopback(CURLU *url)
{
    g_autofree char *host = get_url_part(url, CURLUPART_HOST);
    struct in6_addr ipv6;
    uint8_t ipv4[4];
    if (inet_pton(AF_INET6, g_strstrip(g_strdelimit(host, "[]", ' ')), &ipv6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&ipv6) ||
               (IN6_IS_ADDR_V4MAPPED(&ipv6) && ipv6.s6_addr[12] == IN_LOOPBACKNET);
    if (inet_pton(AF_INET, host, ipv4) == 1)
        return ipv4[0] == IN_LOOPBACKNET;
    return !g_ascii_strcasecmp(host, "localhost");
}

/* Returns true if the proxy that libcurl takes from the environment for `url` is reached over TLS
 * or loopback. The variables are in libcurl's order of precedence. */
static bool has_private_proxy(CURLU *url)
{
    const char *const https_variables[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                           NULL};
    const char *const http_variables[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    const char *const *name = is_https(url) ? https_variables : http_variables;
    const char *value = NULL;
    while (*name && (!value || !*value))
        value = g_getenv(*name++);
    CURLU *proxy = curl_url();
    bool is_private =
        value &&
        !curl_url_set(proxy, CURLUPART_URL, value, CURLU_NON_SUPPORT_SCHEME | CURLU_GUESS_SCHEME) &&
        (is_https(proxy) || is_loopback(proxy));
    curl_url_cleanup(proxy);
    return is_private;
}

bool transport_configure_security(CURL *curl, CURLU *url, const struct credentials *credentials,
                                  struct transport_options options, GError **error)
{
    if (options.ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, options.ca_file);
        /* libcurl otherwise also trusts its compiled-in certificate directory. */
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (options.allow_plain_http)
        return true;
    if (!has_private_proxy(url)) {
        /* Excludes the methods that send the password of the proxy's own URL as clear text. */
        curl_easy_setopt(curl, CURLOPT_PROXYAUTH, CURLAUTH_ANYSAFE);
        curl_easy_setopt(curl, CURLOPT_SOCKS5_AUTH, CURLAUTH_GSSAPI);
    }
    if (is_https(url) || !credentials->password || !*credentials->password)
        return true;
    /* A proxy would receive the password, and could be on another host. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    g_autofree char *host = get_url_part(url, CURLUPART_HOST);
    return is_loopback(url) ||
           fail(error,
                "--clickhouse: http:// would send the password unencrypted to %s, which is not a "
                "loopback address; use https://, or pass --allow-plain-http",
                host);
}
