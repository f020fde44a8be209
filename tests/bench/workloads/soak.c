/* `soak serve SOCKET`: a server with a thread per connection, until stdin ends.
 * `soak request SOCKET REQUESTS PAUSE_MS`: one of its clients.
 * Each prints how many events it has executed. */
#include <instr.h>

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { NUMBERS = 1024 };

static atomic_long executed, connections;

__attribute__((noinline)) unsigned mix_hash(unsigned hash, unsigned number)
{
    return (hash ^ number) * 16777619;
}

__attribute__((noinline)) unsigned hash_numbers(const unsigned *numbers)
{
    unsigned hash = 0;
    for (int i = 0; i < NUMBERS; i++)
        hash = mix_hash(hash, numbers[i]);
    executed += 2 + 2 * NUMBERS;
    return hash;
}

INSTR_SKIP static void *serve_connection(void *context)
{
    int connection = (int)(long)context;
    unsigned numbers[NUMBERS];
    while (read(connection, numbers, sizeof numbers) == sizeof numbers)
        if (send(connection, &(unsigned){hash_numbers(numbers)}, sizeof(unsigned), MSG_NOSIGNAL) <
            0)
            break;
    close(connection);
    connections--;
    return NULL;
}

INSTR_SKIP static int accept_connections(int listener, const struct sockaddr_un *address)
{
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) ||
        listen(listener, SOMAXCONN))
        return EXIT_FAILURE;
    struct pollfd waits[] = {{listener, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    while (poll(waits, 2, -1) > 0 && !waits[1].revents) {
        pthread_t thread;
        connections++;
        if (pthread_create(&thread, NULL, serve_connection,
                           (void *)(long)accept(listener, NULL, NULL)))
            return EXIT_FAILURE;
        pthread_detach(thread);
    }
    while (connections)
        usleep(1000);
    return EXIT_SUCCESS;
}

INSTR_SKIP static int send_requests(int server, const struct sockaddr_un *address, long requests,
                                    long ms)
{
    if (connect(server, (const struct sockaddr *)address, sizeof *address))
        return EXIT_FAILURE;
    for (unsigned numbers[NUMBERS] = {0}, reply; requests--; usleep(ms * 1000)) {
        numbers[requests % NUMBERS] += getpid();
        if (write(server, numbers, sizeof numbers) < 0 ||
            read(server, &reply, sizeof reply) != sizeof reply || reply != hash_numbers(numbers))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

INSTR_SKIP int main(int argc, char **argv)
{
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (argc < 3 || descriptor < 0)
        return EXIT_FAILURE;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, argv[2], sizeof address.sun_path - 1);
    int status = argc == 5 ? send_requests(descriptor, &address, strtol(argv[3], NULL, 10),
                                           strtol(argv[4], NULL, 10))
                           : accept_connections(descriptor, &address);
    printf("%ld\n", (long)executed);
    return status;
}
