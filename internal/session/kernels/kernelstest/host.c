#include "host.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

#ifdef __SANITIZE_ADDRESS__

void *test_allocate(size_t size) {
	void *memory;
	return posix_memalign(&memory, 64, size) ? NULL : memset(memory, 0xff, size);
}

void test_release(void *memory) { free(memory); }

#else

// AddressSanitizer does not see masked loads and stores. So an ordinary build ends each
// block at a page that cannot be touched. The first page holds the size of the mapping.
void *test_allocate(size_t size) {
	size_t page = page_size(), mapped = (size + page - 1) / page * page + 2 * page;
	char *start = map_with_guard(mapped);
	if (!start) {
		abort();
	}
	memcpy(start, &mapped, sizeof mapped);
	return memset(start + mapped - page - size, 0xff, size);
}

void test_release(void *memory) {
	size_t page = page_size();
	size_t *start = (size_t *)((uintptr_t)memory / page * page - page);
	unmap(start, *start);
}

#endif

static _Atomic int64_t allocations_left = INT64_MAX;

void test_fail_after(int64_t allocations) { allocations_left = allocations < 0 ? INT64_MAX : allocations; }

static void *allocate(size_t size) { return allocations_left-- > 0 ? test_allocate((size + 63) / 64 * 64) : NULL; }

typedef struct {
	void (*task)(void *, size_t);
	void *argument;
	size_t count;
	atomic_size_t next;
} tasks;

static thread_result take_tasks(void *argument) {
	tasks *t = argument;
	for (size_t i = t->next++; i < t->count; i = t->next++) {
		t->task(t->argument, i);
	}
	return 0;
}

static void parallel(const kernels_host *host, void (*task)(void *, size_t), void *argument, size_t count) {
	int helper_count = host->threads - 1;
	thread helpers[helper_count + 1];
	tasks t = {task, argument, count, 0};
	for (int i = 0; i < helper_count; i++) {
		if (!start_thread(&helpers[i], take_tasks, &t)) {
			abort();
		}
	}
	take_tasks(&t);
	for (int i = 0; i < helper_count; i++) {
		join_thread(helpers[i]);
	}
}

kernels_host test_host(int64_t threads) { return (kernels_host){allocate, test_release, parallel, threads}; }
