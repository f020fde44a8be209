/* One thread waits for a mutex that the other holds until stdin ends. */
#include <pthread.h>
#include <stdio.h>

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

void *read_table(void *argument)
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    return argument;
}

int main(void)
{
    pthread_t reader;
    pthread_mutex_lock(&table_lock);
    pthread_create(&reader, NULL, read_table, NULL);
    getchar();
    pthread_mutex_unlock(&table_lock);
    pthread_join(reader, NULL);
}
