/* File descriptors that the runtime holds. The program may close one and reuse its number, so each
 * is identified by its inode before every use. */
#ifndef INSTR_RTCLIENT_BASE_DESCRIPTOR_H
#define INSTR_RTCLIENT_BASE_DESCRIPTOR_H

#include <stdint.h>

struct descriptor {
    int number;
    uint64_t device, inode; /* `inode` is 0 if the descriptor is closed */
};

/* Takes ownership of `number` and moves it to a high number. Returns false if that fails, or if
 * `number` is a negative errno. */
bool descriptor_adopt(struct descriptor *descriptor, long number);
/* Returns true if the number still refers to the adopted file. */
bool descriptor_is_valid(const struct descriptor *descriptor);
void descriptor_close(struct descriptor *descriptor);

#endif
