#include "collectord/base/alarm.h"

#include "collectord/base/log.h"

#include <glib.h>

/* Several times the interval at which monitoring systems poll. */
#define ALARM_DURATION_US (10 * G_TIME_SPAN_MINUTE)

static GMutex mutex;
static char *last_message;
static int64_t expiry_us;

void alarm_raise(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    log_write_line(LOG_ERR, "%s", message);
    g_free(last_message);
    last_message = message;
    expiry_us = g_get_monotonic_time() + ALARM_DURATION_US;
}

char *alarm_get_message(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    return g_get_monotonic_time() < expiry_us ? g_strdup(last_message) : NULL;
}
