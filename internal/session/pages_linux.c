// Giving memory back that a model needed only while it was loaded.

#include "native.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

// The weights of a cached graph are mapped from its file, and any others are not. Dropping
// a page of those would zero it, so each is looked up in pagemap, where this bit says that
// a file is behind it (see proc_pid_pagemap(5)).
#define FILE_PAGE ((uint64_t)1 << 61)

void ortrun_unload_file_pages(const void *start, size_t size) {
	size_t page = getpagesize(), next = ((uintptr_t)start + page - 1) / page, end = ((uintptr_t)start + size) / page;
	int pagemap = next < end ? open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC) : -1;
	if (pagemap < 0) {
		return;
	}
	uint64_t entries[512];
	for (size_t count; next < end; next += count) {
		count = end - next < 512 ? end - next : 512;
		ssize_t bytes = count * sizeof *entries;
		uint64_t all = pread(pagemap, entries, bytes, next * sizeof *entries) == bytes ? FILE_PAGE : 0;
		for (size_t i = 0; i < count && all; i++) {
			all &= entries[i];
		}
		if (all) {
			madvise((void *)(next * page), count * page, MADV_DONTNEED);
		}
	}
	close(pagemap);
}

void ortrun_trim_malloc(void) {
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}
