/* The `requester` field of an `allocate` event: whose code called the allocator, and flags. */
#ifndef INSTR_PROTO_HEAP_H
#define INSTR_PROTO_HEAP_H

enum requester {
    REQUESTER_PROGRAM = 0, /* also libc, inside a function that returns its blocks to the caller */
    REQUESTER_LIBC = 1, /* for itself, unless a `transfer` event or the call site says otherwise */
    REQUESTER_SYSTEM = 2, /* a stream's buffer, the loader, or a runtime library starting up */
    REQUESTER_MASK = 3,
    /* The executable defines the allocator and has no thunks, so its calls bypass the wrappers. */
    REQUESTER_FLAG_PARTIAL = 1 << 2,
    /* The block is the program's only if an instrumented function is on the stack: only shared
       libraries were built with the wrappers, or a statically linked allocator may be starting. */
    REQUESTER_FLAG_HOSTED = 1 << 3,
};

#endif
