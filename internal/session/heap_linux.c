// A heap of huge pages for the tensors within a run. On ordinary pages, a
// quarter of a detector's first run goes on page faults.

#include "native.h"

#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#define HEAP_SIZE ((size_t)1 << (sizeof(size_t) > 4 ? 36 : 28)) // addresses only, until they are touched

enum {
	SMALL_PAGE = 4 << 10,
	HUGE_PAGE = 2 << 20,
	ALIGNMENT = 256,   // at least that of ONNX Runtime's own allocator
	OVERRUN = 64,      // its vector kernels may read past a tensor's end
	SMALL = 32 << 10,  // below this, malloc is as good
	LANES = 64,
	MAX_BLOCKS = 8192, // beyond which malloc takes over
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *heap;
static struct block {
	char *start, *end;
} blocks[MAX_BLOCKS]; // those in use, by address
static size_t used;

// Runs that overlap start in different parts of the heap. Mingled, their blocks
// would now and then leave worse gaps than ever before, and memory would creep up.
static int runs_in[LANES];
static __thread size_t lane;

void ortrun_enter_lane(void) {
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < LANES; i++) {
		lane = runs_in[i] < runs_in[lane] ? i : lane;
	}
	runs_in[lane]++;
	pthread_mutex_unlock(&lock);
}

void ortrun_leave_lane(void) {
	pthread_mutex_lock(&lock);
	runs_in[lane]--;
	lane = 0;
	pthread_mutex_unlock(&lock);
}

// take returns the lowest gap from this thread's lane on that is large enough, or
// NULL. Keeping low keeps the pages that are touched few.
static char *take(size_t size) {
	char *start = heap + lane * (HEAP_SIZE / LANES);
	size_t i = 0;
	for (; i < used && (blocks[i].start < start || (size_t)(blocks[i].start - start) < size); i++) {
		start = blocks[i].end > start ? blocks[i].end : start;
	}
	if (used == MAX_BLOCKS || (size_t)(heap + HEAP_SIZE - start) < size) {
		return NULL;
	}
	memmove(&blocks[i + 1], &blocks[i], (used++ - i) * sizeof *blocks);
	blocks[i] = (struct block){start, start + size};
	return start;
}

// The heap has more addresses than most machines have memory. A larger block than
// this, the bytes of memory and swap, could only end with the process being killed.
static size_t largest_block = SIZE_MAX / 2;

void *ortrun_allocate(size_t size) {
	if (size > largest_block) {
		return NULL;
	}
	size = (size + OVERRUN + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	void *memory = NULL;
	if (size >= SMALL && heap) {
		pthread_mutex_lock(&lock);
		memory = take(size);
		pthread_mutex_unlock(&lock);
	}
	return memory ? memory : aligned_alloc(ALIGNMENT, size);
}

void *ortrun_allocate_lasting(size_t size) {
	size_t own = lane;
	lane = LANES - 1; // the last that a run would take
	void *memory = ortrun_allocate(size);
	lane = own;
	return memory;
}

void ortrun_release(void *memory) {
	if (!heap || (uintptr_t)memory - (uintptr_t)heap >= HEAP_SIZE) {
		free(memory);
		return;
	}
	pthread_mutex_lock(&lock);
	size_t i = 0;
	while (blocks[i].start != memory) {
		i++;
	}
	memmove(&blocks[i], &blocks[i + 1], (--used - i) * sizeof *blocks);
	pthread_mutex_unlock(&lock);
}

static void *heap_alloc(OrtAllocator *self, size_t size) {
	if (size == 0) {
		return NULL;
	}
	void *memory = ortrun_allocate(size);
	if (!memory) {
		ortrun_throw_bad_alloc();
	}
	return memory;
}

static void heap_free(OrtAllocator *self, void *memory) { ortrun_release(memory); }

static const OrtMemoryInfo *memory_info;
static const OrtMemoryInfo *heap_info(const OrtAllocator *self) { return memory_info; }

static void map_heap(void) {
	size_t size = HEAP_SIZE + HUGE_PAGE;
	char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (mapped != MAP_FAILED) {
		madvise(mapped, size, MADV_HUGEPAGE); // only advice
		heap = mapped + (HUGE_PAGE - (uintptr_t)mapped % HUGE_PAGE);
	}
}

// have_heap is false where so many addresses are refused, as under ulimit -v.
static int have_heap(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, map_heap);
	return heap != NULL;
}

OrtAllocator *ortrun_heap(const OrtMemoryInfo *info) {
	static OrtAllocator allocator = {ORT_STRUCT_VERSION, heap_alloc, heap_free, heap_info};
	memory_info = info;
	struct sysinfo machine;
	if (sysinfo(&machine) == 0) {
		largest_block = ((size_t)machine.totalram + machine.totalswap) * machine.mem_unit;
	}
	return have_heap() ? &allocator : NULL;
}

void ortrun_warm_heap(size_t size) {
	for (size_t at = 0; at < size && have_heap(); at += SMALL_PAGE) {
		// A write that changes nothing, even if a run has begun to use the byte.
		__atomic_fetch_or((volatile char *)heap + at, 0, __ATOMIC_RELAXED);
	}
}

void ortrun_trim_malloc(void) {
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}
