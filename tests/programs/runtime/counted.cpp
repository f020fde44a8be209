/* Ordinary, deterministic C++: templates, virtual calls, exceptions and static objects, in SIZE
 * threads. */
#include <cstdio>
#include <cstdlib>
#include <map>
#include <pthread.h>

namespace
{
struct Shape {
    virtual ~Shape() = default;
    virtual long get_area() const = 0;
};

template <int sides> struct Polygon : Shape {
    long length;
    explicit Polygon(long length) : length(length)
    {
    }
    long get_area() const override
    {
        if (length % 17 == sides)
            throw long{length};
        return sides * length * length;
    }
};

const std::map<int, long> weights{{0, 3}, {1, 5}, {2, 7}};

void *run_worker(void *seed)
{
    std::map<long, Shape *> shapes;
    for (long i = 0; i < 500; i++) {
        long key = (i * 37 + (long)seed) % 1009;
        shapes[key] = key % 2 ? (Shape *)new Polygon<3>(key) : new Polygon<4>(key);
    }
    long sum = 0;
    for (auto [key, shape] : shapes) {
        try {
            sum += weights.at(key % 3) * shape->get_area();
        } catch (long length) {
            sum -= length;
        }
        delete shape;
    }
    return (void *)sum;
}
} // namespace

int main(int argc, char **argv)
{
    std::map<long, pthread_t> threads;
    for (long i = argc > 1 ? strtol(argv[1], nullptr, 10) : 0; i > 0; i--)
        pthread_create(&threads[i], nullptr, run_worker, (void *)i);
    void *result = run_worker(nullptr);
    printf("%p\n", result);
    for (auto [number, thread] : threads) {
        pthread_join(thread, &result);
        printf("%p\n", result);
    }
}
