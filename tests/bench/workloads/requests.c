/* Serves SIZE requests in steps that load a core in different ways. compute_checksum does
 * CHECKSUM_ROUNDS of work for each request.
 *
 * usage: requests SIZE CHECKSUM_ROUNDS CALLS WORKERS
 *
 * Each step divides a request among CALLS calls, so many make it hot and short. With WORKERS, the
 * main thread queues the requests, and there are idle threads too. */
#include "size.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define NO_INLINE __attribute__((noinline))

enum { WORDS = 8192, TABLE_SIZE = 1 << 16, MAX_WORKERS = 16, QUEUE_CAPACITY = 4 };

static long checksum_rounds, call_count;
static uint32_t table[TABLE_SIZE];
static thread_local uint32_t words[WORDS], sorted_words[WORDS];
static _Atomic uint32_t result;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;
static long queued_count, unserved_count;

NO_INLINE static uint32_t generate_words(uint32_t *output, long count, uint32_t state)
{
    for (long i = 0; i < count; i++) {
        state ^= state << 13;
        state ^= state >> 17;
        output[i] = state ^= state << 5;
    }
    return state;
}

NO_INLINE static void sort_groups(uint32_t *output, const uint32_t *input, long count)
{
    for (long i = 0; i < count; i++) {
        long k = i;
        for (; k % 4 && output[k - 1] > input[i]; k--)
            output[k] = output[k - 1];
        output[k] = input[i];
    }
}

NO_INLINE static uint32_t look_up_words(const uint32_t *input, long count)
{
    uint32_t link = 0;
    for (long i = 0; i < count; i++)
        link = table[(link ^ input[i]) % TABLE_SIZE];
    return link;
}

NO_INLINE static uint32_t average_words(const uint32_t *input, long count)
{
    double mean = 0;
    for (long i = 0; i < count; i++)
        mean += (input[i] - mean) / (double)(i + 1);
    return (uint32_t)mean;
}

NO_INLINE static uint32_t count_digits(const uint32_t *input, long count)
{
    uint32_t digit_count = 0;
    for (long i = 0; i < count; i++)
        for (uint32_t word = input[i]; word; word /= 100)
            digit_count += 2;
    return digit_count;
}

NO_INLINE static uint32_t compute_checksum(long first_round, long end_round)
{
    uint32_t checksum = 0;
    for (long i = first_round; i < end_round; i++)
        checksum = (checksum ^ words[i % WORDS]) * 0x01000193;
    return checksum;
}

NO_INLINE static void serve_request(void)
{
    uint32_t sum = result | 1;
    long count = WORDS / call_count;
    for (long call = 0; call < call_count; call++) {
        uint32_t *input = words + call * count;
        sum = generate_words(input, count, sum | 1);
        sort_groups(sorted_words + call * count, input, count);
        sum += look_up_words(input, count) + average_words(input, count);
        sum += count_digits(input, count);
        sum += compute_checksum(checksum_rounds * call / call_count,
                                checksum_rounds * (call + 1) / call_count);
    }
    result += sum + sorted_words[sum % WORDS];
}

NO_INLINE static bool take_request(void)
{
    pthread_mutex_lock(&queue_lock);
    while (unserved_count && !queued_count)
        pthread_cond_wait(&queue_changed, &queue_lock);
    bool has_request = unserved_count;
    queued_count -= has_request;
    unserved_count -= has_request;
    pthread_cond_broadcast(&queue_changed);
    pthread_mutex_unlock(&queue_lock);
    return has_request;
}

NO_INLINE static void queue_request(void)
{
    pthread_mutex_lock(&queue_lock);
    while (queued_count == QUEUE_CAPACITY)
        pthread_cond_wait(&queue_changed, &queue_lock);
    queued_count++;
    pthread_cond_broadcast(&queue_changed);
    pthread_mutex_unlock(&queue_lock);
}

static void *run_worker(void *)
{
    while (take_request())
        serve_request();
    return NULL;
}

static void *run_timer(void *)
{
    while (!usleep(2000))
        continue;
    return NULL;
}

static void *wait_for_signal(void *)
{
    pause();
    return NULL;
}

static void serve_in_threads(long request_count, long worker_count)
{
    pthread_t workers[MAX_WORKERS], idle_thread;
    unserved_count = request_count;
    pthread_create(&idle_thread, NULL, run_timer, NULL);
    pthread_create(&idle_thread, NULL, wait_for_signal, NULL);
    for (long i = 0; i < worker_count; i++)
        pthread_create(&workers[i], NULL, run_worker, NULL);
    for (long i = 0; i < request_count; i++)
        queue_request();
    for (long i = 0; i < worker_count; i++)
        pthread_join(workers[i], NULL);
}

int main(int argc, char **argv)
{
    long request_count = parse_argument(argc, argv, 1),
         worker_count = parse_argument(argc, argv, 4);
    checksum_rounds = parse_argument(argc, argv, 2);
    call_count = parse_argument(argc, argv, 3);
    if (call_count < 1 || call_count > WORDS || worker_count > MAX_WORKERS)
        return EXIT_FAILURE;
    generate_words(table, TABLE_SIZE, 1);
    if (worker_count)
        serve_in_threads(request_count, worker_count);
    else
        for (long i = 0; i < request_count; i++)
            serve_request();
    printf("%u\n", result);
    return 0;
}
