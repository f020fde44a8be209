/* Thunks of `operator new` and `delete`. They are a separate archive member, which only C++
 * programs extract. The C++ library defines the forms that the allocator does not. */
#include "rtclient/wrappers/heap_thunks.h"

#define DEFINE_STRONG_THUNK(name, ...) DEFINE_THUNK(name, )
OPERATOR_FUNCTIONS(DEFINE_STRONG_THUNK)
