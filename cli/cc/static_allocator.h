/* Links libinstr_heap with an allocator that comes from an archive, such as libjemalloc.a. */
#ifndef INSTR_CLI_CC_STATIC_ALLOCATOR_H
#define INSTR_CLI_CC_STATIC_ALLOCATOR_H

#include "cli/cc/request.h"

/* Returns NULL unless the link needs libinstr_heap and has an archive that defines malloc.
 * Otherwise returns the flags that add thunks (rtclient/wrappers/heap_thunks.h), which may be none.
 * They and the other link flags must follow the user's arguments, or libinstr_heap would resolve
 * malloc and the archive would not be extracted. */
GStrv get_static_allocator_flags(const struct request *request);

#endif
