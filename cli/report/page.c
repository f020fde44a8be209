#include "cli/report/page.h"

#include "cli/output/quoting.h"

// clang-format off
static const unsigned char style[] = {
#embed "page/page.css"
    , 0};
static const unsigned char script[] = {
#embed "libraries.js"
    ,
#embed "page/views.js"
    ,
#embed "page/page.js"
    , 0};
// clang-format on

/* Returns the Base64 SHA-256 of the script, for the Content-Security-Policy. The caller frees it.
 */
static char *compute_script_digest(void)
{
    guint8 digest[32];
    size_t size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, script, sizeof script - 1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

void write_page(struct output *output, const char *title, const GString *report)
{
    g_autofree char *digest = compute_script_digest();
    g_autoptr(GString) escaped = g_string_new(NULL);
    append_markup(escaped, title);
    output_printf(output,
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<title>%s - instr</title>\n<style>\n%s</style>\n<body>\n"
                  "<noscript>This report needs JavaScript.</noscript>\n"
                  "<script type=\"application/json\" id=\"report\">%s</script>\n"
                  "<script>%s</script>\n</body>\n</html>\n",
                  digest, escaped->str, (const char *)style, report->str, (const char *)script);
}
