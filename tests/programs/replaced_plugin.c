/* Resumes recording inside each plugin that its arguments name, and unloads it before the next.
 * With SIZE it is such a plugin: all have the same layout, and differ in the size of a frame. */
typedef void plugin_function(void (*callback)(void));

#ifdef SIZE

void run_plugin(void (*callback)(void))
{
    char buffer[SIZE];
    callback();
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

#else

#include <instr.h>

#include <dlfcn.h>

static volatile int sink;

__attribute__((noinline)) void do_work(void)
{
    sink++;
}

__attribute__((noinline)) void resume_recording(void)
{
    instr_resume();
    do_work();
    instr_pause();
}

/* Returns 0 or -1. */
__attribute__((noinline)) int call_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        return -1;
    ((plugin_function *)dlsym(plugin, "run_plugin"))(resume_recording);
    return dlclose(plugin);
}

int main(int argc, char **argv)
{
    instr_pause();
    for (int i = 1; i < argc; i++)
        if (call_plugin(argv[i]))
            return 1;
    return 0;
}

#endif
