#include "../kernels.h"

// The host of the tests. Its context is a pointer to an int, the number of threads.
extern const kernels_host test_host;

// test_allocate returns exactly so many bytes, all set, which as floats are NaN.
void *test_allocate(size_t size);
void test_release(void *memory);

// test_fail_after makes every allocation of the host fail after so many more, or none if negative.
void test_fail_after(int64_t allocations);
