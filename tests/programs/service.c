/* A service that executes one command per line of stdin. It replies to each with its own count of
 * the events that it has executed so far. */
#include <instr.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))
#define COUNTED(call) (executed += 2, call)
enum { MAX_THREADS = 64, BURST = 2000 };

static atomic_long executed, serial;
static atomic_bool stopping;
static pthread_t threads[MAX_THREADS];
static int thread_count;
static long pause_us;
static sem_t arrived, released;
static _Thread_local volatile long sink;

TRACED void do_work(void)
{
    sink++;
}

TRACED void do_other_work(void)
{
    sink--;
}

TRACED void sleep_ms(long ms)
{
    usleep(ms * 1000);
}

TRACED void wait_for_release(void)
{
    sem_post(&arrived);
    sem_wait(&released);
}

TRACED void hold_call_open(void)
{
    COUNTED(wait_for_release());
    sink++;
}

TRACED void trigger_fault(long should_abort)
{
    if (should_abort)
        abort();
    *(volatile long *)should_abort = 0; /* NOLINT(clang-analyzer-core.NullDereference) */
}

TRACED long overflow_stack(long depth)
{
    volatile char buffer[1024];
    buffer[depth % sizeof buffer] = 1;
    return depth < 0 ? 0 : overflow_stack(depth + 1) + buffer[depth % sizeof buffer];
}

INSTR_SKIP static void repeat_work(long calls)
{
    for (long i = 0; i < calls; i++)
        do_work();
    executed += 2 * calls;
}

INSTR_SKIP static void repeat_other_work(long calls)
{
    for (long i = 0; i < calls; i++)
        COUNTED(do_other_work());
}

/* No two of these counters have the same value. */
INSTR_SKIP static void record_serials(long count)
{
    for (long i = 0; i < count; i++, executed++)
        instr_counter("serial", (double)++serial);
}

INSTR_SKIP static void *run_burst(void *unused)
{
    repeat_work(BURST);
    record_serials(1);
    return unused;
}

/* Every 16th burst runs on a short-lived thread. */
INSTR_SKIP static void *generate_load(void *unused)
{
    for (long round = 1; !stopping; round++, usleep(pause_us)) {
        pthread_t helper;
        if (round % 16)
            run_burst(NULL);
        else if (!pthread_create(&helper, NULL, run_burst, NULL))
            pthread_join(helper, NULL);
    }
    return unused;
}

INSTR_SKIP static void start_load(long us)
{
    pause_us = us;
    pthread_create(&threads[thread_count++], NULL, generate_load, NULL);
}

INSTR_SKIP static void *run_holder(void *unused)
{
    prctl(PR_SET_NAME, "holder");
    instr_mark("holding");
    executed++;
    COUNTED(hold_call_open());
    return unused;
}

INSTR_SKIP static void start_holder(long unused)
{
    (void)unused;
    pthread_create(&threads[thread_count++], NULL, run_holder, NULL);
    sem_wait(&arrived);
}

INSTR_SKIP static void join_threads(long unused)
{
    (void)unused;
    stopping = true;
    for (int i = 0; i < thread_count; i++)
        sem_post(&released);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    thread_count = 0;
    sem_init(&released, 0, 0);
    stopping = false;
}

INSTR_SKIP static void *run_idler(void *calls)
{
    repeat_work((long)calls);
    sem_post(&arrived);
    sem_wait(&released);
    return NULL;
}

/* Starts a thread that makes `calls` calls and then blocks. */
INSTR_SKIP static void start_idler(long calls)
{
    pthread_create(&threads[thread_count++], NULL, run_idler, (void *)calls);
    sem_wait(&arrived);
}

/* Each child makes ten calls. */
INSTR_SKIP static void fork_children(long count)
{
    for (long i = 0; i < count; i++, executed += 20) {
        if (!fork()) {
            repeat_work(10);
            _exit(0);
        }
        wait(NULL);
    }
}

/* Fills the start of the runtime's shared header (part 0) or of each thread's buffers (1). */
INSTR_SKIP static void corrupt_mapping(long part)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512], *field; maps && fgets(line, sizeof line, maps);) {
        unsigned long start = strtoul(line, &field, 16), end = strtoul(field + 1, &field, 16);
        bool is_header = !strtoul(field + sizeof " rw-s", NULL, 16);
        bool is_disable_bits = end - start <= 64 << 10;
        if (strstr(line, "memfd:instr") && is_header == !part && !is_disable_bits)
            memset((char *)start + (part ? 64 << 10 : 0), 0x5a,
                   part ? end - start - (64 << 10) : 64);
    }
    if (maps)
        fclose(maps);
}

INSTR_SKIP static void record_annotations(long value)
{
    instr_span_begin("request");
    instr_mark("half \"way\"");
    instr_counter("queue", (double)value);
    instr_span_end("request");
    executed += 4;
}

INSTR_SKIP static void execute_command(const char *command, long number)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } commands[] = {
        {"work", repeat_work},    {"other", repeat_other_work}, {"stamp", record_serials},
        {"load", start_load},     {"hold", start_holder},       {"join", join_threads},
        {"fork", fork_children},  {"corrupt", corrupt_mapping}, {"annotate", record_annotations},
        {"fault", trigger_fault}, {"idle", start_idler},
    };
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (!strcmp(command, commands[i].name))
            commands[i].run(number);
    if (!strcmp(command, "slow"))
        COUNTED(sleep_ms(number));
    else if (!strcmp(command, "overflow"))
        sink = overflow_stack(0);
    else if (!strcmp(command, "closefrom"))
        closefrom(STDERR_FILENO + 1);
    else if (!strcmp(command, "nofiles"))
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){0});
    else if (!strcmp(command, "rename"))
        prctl(PR_SET_NAME, "renamed");
    else if (!strcmp(command, "pause"))
        instr_pause();
    else if (!strcmp(command, "resume"))
        instr_resume();
    else if (!strcmp(command, "snapshot"))
        instr_snapshot();
}

INSTR_SKIP int main(void)
{
    sem_init(&arrived, 0, 0);
    sem_init(&released, 0, 0);
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        char *rest = line, *command = strsep(&rest, " \n");
        execute_command(command, rest ? strtol(rest, NULL, 10) : 0);
        printf("%ld\n", (long)executed);
    }
    return 0;
}
