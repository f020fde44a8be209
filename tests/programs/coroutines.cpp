// Exceptions, coroutines, templates, virtual calls and thread-locals. With -DWITH_JSON, also a
// library that is made of them.
#include <coroutine>
#include <cstdio>
#ifdef WITH_JSON
#include <nlohmann/json.hpp>
#endif

struct Fault {
    int code;
};

template <typename T> struct Generator {
    struct promise_type {
        T value{};
        bool failed = false;

        // clang-format off
        Generator get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(T next) { value = next; return {}; }
        void return_void() {}
        void unhandled_exception() { failed = true; }
        // clang-format on
    };

    std::coroutine_handle<promise_type> handle;

    ~Generator()
    {
        handle.destroy();
    }
};

static thread_local int depth;

struct Scope {
    const char *name;

    explicit Scope(const char *text) : name(text)
    {
        depth++;
    }

    virtual ~Scope()
    {
        std::printf("leaving %s at depth %d\n", name, depth--);
    }
};

template <typename T> [[gnu::noinline]] static T check_limit(T value)
{
    if (value > 100)
        throw Fault{static_cast<int>(value)};
    return value;
}

template <typename T> static Generator<T> generate_powers(T base)
{
    Scope scope("powers");
    T history[2] = {1, base};
    for (int i = 0;; i++) {
        co_yield check_limit(history[i % 2]);
        history[i % 2] *= base * base;
    }
}

template <typename T> static void print_powers(T base)
{
    Generator<T> generator = generate_powers(base);
    for (generator.handle.resume(); !generator.handle.done(); generator.handle.resume())
        std::printf("%g\n", static_cast<double>(generator.handle.promise().value));
    std::printf("failed: %d\n", generator.handle.promise().failed);
}

#ifdef WITH_JSON
static void print_documents()
{
    for (const char *text : {R"({"a": [1, 2.5, null], "b": "\u00e9"})", "[1, 2", R"({"a": 3})"}) {
        try {
            nlohmann::json document = nlohmann::json::parse(text);
            document["sum"] = document["a"].at(0).get<int>() + document["a"].at(1).get<double>();
            std::puts(document.dump(1).c_str());
        } catch (const nlohmann::json::exception &error) {
            std::puts(error.what());
        }
    }
}
#endif

int main(int argc, char **)
try {
    Scope scope("main");
    print_powers(argc + 2);
    print_powers(argc + 1.5L);
#ifdef WITH_JSON
    print_documents();
#endif
    return check_limit(argc + 200);
} catch (const Fault &fault) {
    std::printf("caught %d\n", fault.code);
} catch (...) {
    return 1;
}
