/* Ordinary, deterministic C for the optimizer to inline and reshape: SIZE threads each build a
 * search tree, sort through a callback and recurse. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEYS = 200, MAX_THREADS = 8 };

struct node {
    struct node *sides[2];
    short key;
    char seen;
};

static unsigned generate_random(unsigned *state)
{
    return (*state = *state * 1103515245 + 12345) >> 20;
}

static struct node *insert_node(struct node *tree, struct node *node)
{
    if (!tree)
        return node;
    struct node **side = &tree->sides[node->key > tree->key];
    *side = insert_node(*side, node);
    return tree;
}

static int get_height(struct node *tree)
{
    if (!tree)
        return 0;
    int left = get_height(tree->sides[0]), right = get_height(tree->sides[1]);
    tree->seen++;
    return 1 + (left > right ? left : right);
}

static int compare_keys(const void *left, const void *right)
{
    return ((const struct node *)left)->key - ((const struct node *)right)->key;
}

static long compute_binomial(int n, int k)
{
    return k == 0 || k == n ? 1 : compute_binomial(n - 1, k - 1) + compute_binomial(n - 1, k);
}

static void *run_worker(void *seed)
{
    unsigned state = (size_t)seed;
    struct node *nodes = calloc(KEYS, sizeof *nodes), *tree = NULL;
    for (int i = 0; i < KEYS; i++) {
        nodes[i].key = (short)generate_random(&state);
        tree = insert_node(tree, &nodes[i]);
    }
    long result = compute_binomial(10, get_height(tree) % 4 + 2);
    qsort(nodes, KEYS, sizeof *nodes, compare_keys);
    result += nodes[KEYS / 2].key;
    free(nodes);
    return (void *)result;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run_worker, (void *)i);
    void *result = run_worker((void *)count);
    for (long i = 0; printf("%p\n", result), i < count; i++)
        pthread_join(threads[i], &result);
}
