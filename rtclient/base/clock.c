#include "rtclient/base/clock.h"

#include "proto/records.h"
#include "rtclient/base/system_call.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __x86_64__
#define VDSO_CLOCK "__vdso_clock_gettime"
#else
#define VDSO_CLOCK "__kernel_clock_gettime"
#endif

static int read_time_by_system_call(clockid_t clock, struct timespec *time)
{
    return (int)SYS(clock_gettime, clock, time);
}

static int (*read_time)(clockid_t, struct timespec *) = read_time_by_system_call;

/* The whole vDSO file is mapped, including its section headers, and it is linked at address 0.
 * Emulators provide no vDSO. */
void clock_find_vdso(void)
{
    const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return;
    const Elf64_Ehdr *file = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + file->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + file->e_shnum; section++) {
        if (section->sh_type != SHT_DYNSYM || section->sh_addr != section->sh_offset)
            continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + section->sh_offset);
        const char *names = image + sections[section->sh_link].sh_offset;
        for (size_t i = 0; i < section->sh_size / sizeof *symbols; i++)
            if (!strcmp(names + symbols[i].st_name, VDSO_CLOCK))
                read_time = (void *)(image + symbols[i].st_value);
    }
}

uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now = {};
    read_time(clock, &now);
    return convert_timespec_to_ns(now);
}

uint64_t read_monotonic_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

int64_t read_wall_offset_ns(void)
{
    return (int64_t)(read_clock_ns(CLOCK_REALTIME) - read_monotonic_ns());
}
