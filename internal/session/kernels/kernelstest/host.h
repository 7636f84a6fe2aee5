#include "../kernels.h"

kernels_host test_host(int64_t threads);

// test_allocate returns exactly so many bytes, all set, which as floats are NaN.
void *test_allocate(size_t size);
void test_release(void *memory);

// test_fail_after makes every allocation of the host fail after so many more, or none if negative.
void test_fail_after(int64_t allocations);
