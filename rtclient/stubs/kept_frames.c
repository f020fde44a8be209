/* Bounds the stack that large frames take in a recursion that alternates ordinary and sibling calls
 * (pass/sinks/trace/sibling_calls.c).
 *
 * The thread's state is the address of the innermost kept frame, and the total size of the kept
 * frames. A longjmp or a fiber switch leaves a stale state, so it counts only for a frame that lies
 * shortly below that address. */
#include "rtclient/core/thread_state.h"
#include "rtclient/stubs/stubs.h"

#include <sys/param.h>

enum {
    MAX_KEPT_BYTES = 64 << 10,
    MAX_GAP_BYTES = 16 << 10, /* of the other frames between two kept ones */
    SIZE_BITS = 16,
    SIZE_UNIT = 16,
};

INSTR_STUB uint64_t __instr_keep_frame(const void *frame, uint64_t size)
{
    uint64_t state = __instr_thread.kept_frames, address = (uintptr_t)frame << SIZE_BITS;
    if (state >> SIZE_BITS <= address >> SIZE_BITS)
        state = 0;
    uint64_t kept_bytes = (uint16_t)state * SIZE_UNIT;
    if (kept_bytes > MAX_KEPT_BYTES)
        return INSTR_FRAME_NOT_KEPT;
    if ((state - address) >> SIZE_BITS > kept_bytes + size + MAX_GAP_BYTES)
        kept_bytes = 0;
    /* A huge frame, as in main(), leaves room for others. */
    __instr_thread.kept_frames = address | (kept_bytes + MIN(size, MAX_KEPT_BYTES / 4)) / SIZE_UNIT;
    return state;
}

INSTR_STUB void __instr_release_frame(uint64_t outer_state)
{
    __instr_thread.kept_frames = outer_state;
}
