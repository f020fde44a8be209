// Allocates and frees through each interface of an allocator. Blocks of 7001 to 7999 bytes are its
// own: the odd sizes leak. Without JEMALLOC, TCMALLOC or MIMALLOC it uses only standard functions.
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>
#define ALLOCATE(size) mallocx(size, 0)
#define REALLOCATE(block, size) rallocx(block, size, 0)
#define FREE(block) dallocx(block, 0)
#define FREE_SIZED(block, size) sdallocx(block, size, 0)
#elif defined(TCMALLOC)
#include <gperftools/tcmalloc.h>
#define ALLOCATE tc_malloc
#define REALLOCATE tc_realloc
#define FREE tc_free
#define FREE_SIZED tc_free_sized
#elif defined(MIMALLOC)
#include <mimalloc.h>
#define ALLOCATE mi_malloc
#define REALLOCATE mi_realloc
#define FREE mi_free
#define FREE_SIZED mi_free_size
#else
#define ALLOCATE malloc
#define REALLOCATE realloc
#define FREE free
#define FREE_SIZED(block, size) free(block)
#endif

static void *volatile last_block;

// Keeps the optimizer from removing the allocation.
static void *escape_block(void *block)
{
    last_block = block;
    return last_block;
}

int main()
{
    const std::align_val_t alignment{256};
    escape_block(malloc(7001));
    escape_block(new char[7003]);
    escape_block(operator new(7005, std::nothrow));
    escape_block(ALLOCATE(7007));
    escape_block(REALLOCATE(escape_block(malloc(7002)), 7009));
    FREE(escape_block(malloc(7004)));
    FREE_SIZED(escape_block(malloc(7006)), 7006);
    free(escape_block(ALLOCATE(7008)));
    operator delete(escape_block(operator new(7010)), 7010);
    operator delete[](escape_block(operator new[](7012, std::nothrow)), std::nothrow);
    operator delete(escape_block(operator new(7168, alignment)), alignment);

    std::string text(7013, 'x'); // 7014 bytes, freed inside the C++ library
    text.reserve(100000);
    escape_block(strndup(text.c_str(), 7010));
    FREE_SIZED(escape_block(strndup(text.c_str(), 7001)), 7002);
}
