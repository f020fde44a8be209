/* A parser: Expat reads a generated XML catalog with namespaces and entities, SIZE times. */
#include "size.h"

#include <expat.h>
#include <stdio.h>
#include <string.h>

enum { BOOK_COUNT = 2000 };

static void count_element(void *total, const char *name, const char **attributes)
{
    *(size_t *)total += strlen(name) + (attributes[0] != NULL);
}

static void count_text(void *total, const char *text, int length)
{
    *(size_t *)total += length + (text[0] == '&');
}

int main(int argc, char **argv)
{
    char *document;
    size_t size, total = 0;
    FILE *stream = open_memstream(&document, &size);
    fputs("<catalog xmlns='urn:books' xmlns:shop='urn:shop'>\n", stream);
    for (int i = 0; i < BOOK_COUNT; i++)
        fprintf(stream,
                " <book id='b%d' shop:stock='%d'><title>Volume %d &amp; notes</title>"
                "<shop:price>%d.50</shop:price><!-- checked --></book>\n",
                i, i % 13, i * 7 % 101, i % 40);
    fputs("</catalog>\n", stream);
    fclose(stream);
    for (long round = parse_argument(argc, argv, 1); round > 0; round--) {
        XML_Parser parser = XML_ParserCreateNS(NULL, ' ');
        XML_SetUserData(parser, &total);
        XML_SetStartElementHandler(parser, count_element);
        XML_SetCharacterDataHandler(parser, count_text);
        if (XML_Parse(parser, document, (int)size, XML_TRUE) != XML_STATUS_OK)
            abort();
        XML_ParserFree(parser);
    }
    free(document);
    printf("%zu\n", total);
    return 0;
}
