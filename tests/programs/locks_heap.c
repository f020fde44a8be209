/* Holds locks in heap blocks from two lines, one after the other at the same address, and in a
 * global array. Then a second thread waits for a heap lock. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct account {
    long balance;
    pthread_mutex_t mutex;
};

static pthread_mutex_t stripes[4];

static void hold_briefly(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
}

static void *deposit(void *data)
{
    struct account *account = data;
    hold_briefly(&account->mutex);
    return NULL;
}

static pthread_t audit(struct account *account)
{
    pthread_t thread;
    pthread_mutex_lock(&account->mutex);
    pthread_create(&thread, NULL, deposit, account);
    /* glibc sets the lock word to 2 when a thread is about to block. */
    while (__atomic_load_n(&account->mutex.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(100);
    usleep(30000);
    pthread_mutex_unlock(&account->mutex);
    return thread;
}

int main(void)
{
    for (int i = 0; i < 4; i++)
        hold_briefly(&stripes[i]);
    struct account *temporary = malloc(sizeof *temporary);
    pthread_mutex_init(&temporary->mutex, NULL);
    hold_briefly(&temporary->mutex);
    free(temporary);
    struct account *accounts[3];
    for (int i = 0; i < 3; i++) {
        accounts[i] = malloc(sizeof *accounts[i]);
        pthread_mutex_init(&accounts[i]->mutex, NULL);
        hold_briefly(&accounts[i]->mutex);
    }
    pthread_join(audit(accounts[0]), NULL);
    for (int i = 0; i < 3; i++)
        free(accounts[i]);
}
