#include "cli/push/clickhouse.h"

#include <zlib.h>

enum { CONNECT_TIMEOUT_SECONDS = 10, IDLE_TIMEOUT_SECONDS = 300, MAX_MESSAGE_LENGTH = 500 };
enum { HTTP_OK = 200, HTTP_PROXY_AUTHENTICATION_REQUIRED = 407 };

/* Sent with every request, to override the user's profile. A server rejects a setting that it does
 * not know, so they are in the order in which ClickHouse introduced them, and post_statement()
 * omits them from the end until the server accepts the rest. */
static const char *const settings[] = {
    /* Status 200 must mean that every row is stored, on its shard. */
    "wait_end_of_query=1",
    "insert_distributed_sync=1",
    "input_format_allow_errors_num=0",
    "input_format_allow_errors_ratio=0",
    /* A result must be complete, and have no extra rows: a missing checkpoint duplicates its run.
     */
    "skip_unavailable_shards=0",
    "read_overflow_mode=throw",
    "result_overflow_mode=throw",
    "timeout_overflow_mode=throw",
    "set_overflow_mode=throw",
    "distinct_overflow_mode=throw",
    "extremes=0",
    /* Unknown to ClickHouse 18.16. */
    "output_format_tsv_crlf_end_of_line=0",
    "read_overflow_mode_leaf=throw",
    "limit=0",
    "offset=0",
    "wait_for_async_insert=1",
    "use_query_cache=0",
};

enum { BASE_SETTING_COUNT = 11 }; /* the leading settings, which every supported server knows */

static const char unknown_setting_error[] = "Code: 115";

static void set_setting_count(struct clickhouse *server, size_t setting_count)
{
    server->setting_count = setting_count;
    curl_url_set(server->url, CURLUPART_QUERY, NULL, 0);
    for (size_t i = 0; i < setting_count; i++)
        curl_url_set(server->url, CURLUPART_QUERY, settings[i], CURLU_APPENDQUERY);
}

static bool has_url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    bool is_present = curl_url_get(url, part, &text, 0) == CURLUE_OK;
    curl_free(text);
    return is_present;
}

/* No message repeats the URL, which may have been given with a password in it. */
static bool parse_url(struct clickhouse *server, const char *text)
{
    bool is_http = g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://");
    if (!is_http || curl_url_set(server->url, CURLUPART_URL, text, 0))
        return fail(&server->error, "--clickhouse takes a URL such as https://HOST:8443");
    if (strchr(text, '@') || has_url_part(server->url, CURLUPART_QUERY))
        return fail(&server->error,
                    "--clickhouse: the URL must have no user, password or parameters; use "
                    "$CLICKHOUSE_USER and $CLICKHOUSE_PASSWORD or --credentials, and --database");
    curl_url_get(server->url, CURLUPART_HOST, &server->host, 0);
    set_setting_count(server, G_N_ELEMENTS(settings));
    return true;
}

static size_t append_response(char *bytes, size_t size, size_t count, void *response)
{
    g_string_append_len(response, bytes, (gssize)(size * count));
    return size * count;
}

void clickhouse_open(struct clickhouse *server, const char *url, const char *database,
                     const struct credentials *credentials, struct transport_options transport)
{
    *server = (struct clickhouse){.database = database,
                                  .credentials = credentials,
                                  .curl = curl_easy_init(),
                                  .url = curl_url()};
    CURL *curl = server->curl;
    if (!curl)
        fail(&server->error, "cannot start libcurl");
    else if (!g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*\\z", database, 0, 0))
        fail(&server->error, "--database takes a name of letters, digits and underscores, not '%s'",
             database);
    if (server->error || !parse_url(server, url) ||
        !transport_configure_security(curl, server->url, credentials, transport, &server->error))
        return;
    static const char *const headers[] = {"Content-Encoding: deflate", "Content-Type: text/plain",
                                          "Expect:"};
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        server->headers = curl_slist_append(server->headers, headers[i]);
    curl_easy_setopt(curl, CURLOPT_CURLU, server->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, server->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "instr/" INSTR_VERSION);
    curl_easy_setopt(curl, CURLOPT_USERNAME, credentials->user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, credentials->password);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_response);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)IDLE_TIMEOUT_SECONDS);
}

bool clickhouse_close(struct clickhouse *server, GError **error)
{
    curl_easy_cleanup(server->curl);
    curl_url_cleanup(server->url);
    curl_free(server->host);
    curl_slist_free_all(server->headers);
    if (server->error)
        g_propagate_error(error, server->error);
    return !server->error;
}

static void fail_with_response(struct clickhouse *server, long status, GString *response)
{
    credentials_redact(server->credentials, response);
    g_string_truncate(response, MIN(strcspn(response->str, "\n"), MAX_MESSAGE_LENGTH));
    fail(&server->error, "%s answered with status %ld: %s", server->host, status, response->str);
}

static GString *post_statement(struct clickhouse *server, const char *statement, size_t size)
{
    GString *response = g_string_new(NULL);
    if (server->error)
        return response;
    uLongf packed_size = compressBound(size);
    g_autofree Bytef *packed = g_malloc(packed_size);
    if (compress2(packed, &packed_size, (const Bytef *)statement, size, Z_BEST_SPEED) != Z_OK) {
        fail(&server->error, "cannot compress a request of %zu bytes", size);
        return response;
    }
    curl_easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)packed_size);
    curl_easy_setopt(server->curl, CURLOPT_POSTFIELDS, packed);
    curl_easy_setopt(server->curl, CURLOPT_WRITEDATA, response);
    CURLcode code;
    long status = 0, tunnel_status = 0;
    for (;;) {
        code = curl_easy_perform(server->curl);
        curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &status);
        if (code != CURLE_OK || status == HTTP_OK || server->setting_count <= BASE_SETTING_COUNT ||
            !g_str_has_prefix(response->str, unknown_setting_error))
            break;
        set_setting_count(server, server->setting_count - 1);
        g_string_truncate(response, 0);
    }
    curl_easy_getinfo(server->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (code == CURLE_PROXY || status == HTTP_PROXY_AUTHENTICATION_REQUIRED ||
        tunnel_status == HTTP_PROXY_AUTHENTICATION_REQUIRED)
        fail(&server->error,
             "the proxy refused the connection to %s; a proxy beyond loopback receives its own "
             "password unencrypted only with --allow-plain-http",
             server->host);
    else if (code != CURLE_OK)
        fail(&server->error, "%s: %s", server->host, curl_easy_strerror(code));
    else if (status != HTTP_OK)
        fail_with_response(server, status, response);
    return response;
}

void clickhouse_execute(struct clickhouse *server, const char *statement, size_t size)
{
    g_autoptr(GString) response = post_statement(server, statement, size);
    if (!server->error && response->len)
        fail_with_response(server, HTTP_OK, response);
}

GPtrArray *clickhouse_select(struct clickhouse *server, unsigned columns, const char *format, ...)
{
    g_autoptr(GString) statement = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(statement, format, arguments);
    va_end(arguments);
    g_string_append(statement, " FORMAT TabSeparated");
    g_autoptr(GString) response = post_statement(server, statement->str, statement->len);
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (char *rest = response->str; !server->error && rest && *rest;) {
        GStrv row = g_strsplit(strsep(&rest, "\n"), "\t", 0);
        g_ptr_array_add(rows, row);
        if (!rest || g_strv_length(row) != columns)
            fail(&server->error, "%s does not answer as ClickHouse does", server->host);
    }
    if (server->error)
        g_ptr_array_set_size(rows, 0);
    return rows;
}
