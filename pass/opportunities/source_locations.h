/* The source files and lines of sites. */
#ifndef INSTR_PASS_OPPORTUNITIES_SOURCE_LOCATIONS_H
#define INSTR_PASS_OPPORTUNITIES_SOURCE_LOCATIONS_H

#include "pass/opportunities/site.h"

struct source {
    const char *file; /* the pass owns it */
    unsigned line;
    LLVMMetadataRef location; /* NULL unless it is an instruction's */
};

/* The path of a debug scope's file; for NULL, that of the module's source. */
const char *get_source_path(struct pass *pass, LLVMMetadataRef scope);
/* The module's source path as given to the compiler. It does not depend on -g. */
const char *get_unit_name(struct pass *pass);
struct source subprogram_get_source(struct pass *pass, LLVMMetadataRef subprogram);
struct source site_get_source(const struct site *site);
/* A location for each further line of a block; NULL for other sites. The caller frees the array. */
GPtrArray *site_list_other_locations(const struct site *site);
/* A location for each change of line, starting from `previous`, in the instructions with ordinals
 * in [first, end). The caller frees the array. */
GPtrArray *list_line_locations(const struct function_state *state, unsigned first, unsigned end,
                               LLVMMetadataRef previous);
/* True if the site counts a basic block, and so holds only the lines of its first segment. A
 * segment ends at the first new line after a call. */
bool site_is_segmented(const struct site *site);
/* Returns the end of the segment that starts at the ordinal `first`. `next` gets the start of the
 * next segment, or one past the block. */
unsigned find_segment_end(const struct function_state *state, const struct block_range *block,
                          unsigned first, unsigned *next);

#endif
