/* Temporary thread-local storage for the startup of a static executable (static_startup.c). */
#ifndef INSTR_RTCLIENT_STUBS_STATIC_STARTUP_H
#define INSTR_RTCLIENT_STUBS_STATIC_STARTUP_H

#include "rtclient/stubs/stubs.h"

/* Installs storage on which nothing is recorded, until libc replaces the thread pointer. */
INSTR_STUB void __instr_startup_enter(void);
/* Unmaps that storage, once libc has replaced it. */
INSTR_STUB void __instr_startup_leave(void);

#endif
