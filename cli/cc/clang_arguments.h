/* Parses enough of clang's command line to predict which steps it will run. */
#ifndef INSTR_CLI_CC_CLANG_ARGUMENTS_H
#define INSTR_CLI_CC_CLANG_ARGUMENTS_H

#include <glib.h>

struct clang_job {
    bool links, is_static;
    bool lacks_libc;          /* a static program that libc does not start */
    bool prints_line_markers; /* -E, as a compiler cache runs it */
    bool tracks_lines;        /* for an optimization record */
    bool remaps_directory;    /* the output has another name for the working directory */
    bool prints_help, prints_version;
    unsigned source_count;
    bool has_stream_input; /* such as stdin or a pipe, which can be read only once */
    GPtrArray *files, *libraries, *library_directories; /* inputs, -l and -L */
    bool names_output_next; /* parser state: the previous linker argument was -soname, -o or -Map */
};

struct clang_job clang_job_parse(char *const *arguments);
void clang_job_clear(struct clang_job *job);

#endif
