/* A fault that the daemon has recovered from, but that its operator must learn of. Thread-safe. */
#ifndef INSTR_COLLECTORD_BASE_ALARM_H
#define INSTR_COLLECTORD_BASE_ALARM_H

/* Logs the message as an error, and makes it the current alarm. */
[[gnu::format(printf, 1, 2)]] void alarm_raise(const char *format, ...);
/* The last alarm of the past ten minutes, or null. The caller frees it. */
char *alarm_get_message(void);

#endif
