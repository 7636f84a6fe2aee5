// Pages and threads on each system. map_with_guard gives memory whose last page cannot
// be touched, or NULL.

#include <stdbool.h>

#ifdef _WIN32

#include <windows.h>

static inline size_t page_size(void) { return 4096; }

static inline char *map_with_guard(size_t size) {
	char *start = VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS);
	return start ? VirtualAlloc(start, size - page_size(), MEM_COMMIT, PAGE_READWRITE) : NULL;
}

static inline void unmap(void *start, size_t size) { VirtualFree(start, 0, MEM_RELEASE); }

typedef HANDLE thread;
typedef DWORD thread_result;

static inline bool start_thread(thread *t, thread_result (*run)(void *), void *argument) {
	*t = CreateThread(NULL, 0, run, argument, 0, NULL);
	return *t != NULL;
}

static inline void join_thread(thread t) {
	WaitForSingleObject(t, INFINITE);
	CloseHandle(t);
}

#else

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static inline size_t page_size(void) { return getpagesize(); }

static inline char *map_with_guard(size_t size) {
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
	return start == MAP_FAILED || mprotect(start + size - page_size(), page_size(), PROT_NONE) ? NULL : start;
}

static inline void unmap(void *start, size_t size) { munmap(start, size); }

typedef pthread_t thread;
typedef void *thread_result;

static inline bool start_thread(thread *t, thread_result (*run)(void *), void *argument) { return !pthread_create(t, NULL, run, argument); }
static inline void join_thread(thread t) { pthread_join(t, NULL); }

#endif
