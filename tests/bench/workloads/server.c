/* A threaded socket server and its clients in one process: SIZE hundred requests, each a list of
 * numbers to parse and add up. Prints the 99th percentile of their latency on stderr. */
#include "size.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
enum { CONNECTIONS = 2, REQUEST_SIZE = 512 };

struct connection {
    pthread_t server, client;
    int ends[2];
    long requests, sum, *latencies;
};

NOINLINE static long parse_number(const char **text)
{
    long number = 0;
    for (; **text != ','; ++*text)
        number = number * 10 + (**text - '0');
    ++*text;
    return number;
}

NOINLINE static long handle_request(const char *request, const char *end)
{
    long sum = 0;
    while (request < end)
        sum += parse_number(&request);
    return sum;
}

static void *serve_connection(void *context)
{
    const struct connection *connection = context;
    char request[REQUEST_SIZE];
    for (ssize_t size; (size = read(connection->ends[0], request, sizeof request)) > 0;) {
        long reply = handle_request(request, request + size);
        if (write(connection->ends[0], &reply, sizeof reply) < 0)
            break;
    }
    return NULL;
}

static long get_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *send_requests(void *context)
{
    struct connection *connection = context;
    char request[REQUEST_SIZE];
    for (int i = 0; i < REQUEST_SIZE; i++)
        request[i] = (char)(i % 8 == 7 ? ',' : '0' + i % 10);
    for (long i = 0, reply; i < connection->requests; i++) {
        long start = get_time_ns();
        if (write(connection->ends[1], request, sizeof request) < 0 ||
            read(connection->ends[1], &reply, sizeof reply) != sizeof reply)
            abort();
        connection->latencies[i] = get_time_ns() - start;
        connection->sum += reply;
    }
    close(connection->ends[1]);
    return NULL;
}

static int compare_longs(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
    long total = 100 * parse_argument(argc, argv, 1), each = total / CONNECTIONS, sum = 0;
    long *latencies = calloc(total, sizeof *latencies);
    struct connection connections[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++) {
        struct connection *connection = &connections[i];
        *connection = (struct connection){.requests = each, .latencies = latencies + i * each};
        if (!latencies || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, connection->ends))
            abort();
        pthread_create(&connection->server, NULL, serve_connection, connection);
        pthread_create(&connection->client, NULL, send_requests, connection);
    }
    for (int i = 0; i < CONNECTIONS; i++) {
        pthread_join(connections[i].client, NULL);
        pthread_join(connections[i].server, NULL);
        sum += connections[i].sum;
    }
    qsort(latencies, total, sizeof *latencies, compare_longs);
    printf("%ld\n", sum);
    fprintf(stderr, "p99_ns %ld\n", latencies[total * 99 / 100]);
    free(latencies);
    return 0;
}
