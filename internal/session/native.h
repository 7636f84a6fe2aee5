// The parts of this package that are written in C.

#include <stdbool.h>
#include <stdlib.h>

#include "api.h"

// native.c

// ortrun_find_api returns 0 unless the library at path is loaded and has our API version.
int ortrun_find_api(const char *path);
// ortrun_can_load says whether the loader finds a library of that name.
int ortrun_can_load(const char *name);
// ortrun_leaves_cpu says whether any node runs on a provider other than the CPU's.
OrtStatus *ortrun_leaves_cpu(const OrtSession *, int *);
// ortrun_throw_bad_alloc unwinds into ONNX Runtime, which must be the caller. Hold no lock.
void ortrun_throw_bad_alloc(void);
// ortrun_restore_signals puts back the handlers that were saved, and frees them.
void *ortrun_save_signals(void);
void ortrun_restore_signals(void *);

// heap_linux.c, with stand-ins for other systems in native.c

// ortrun_heap makes the heap's allocator for ONNX Runtime, or returns NULL.
OrtAllocator *ortrun_heap(const OrtMemoryInfo *);
// ortrun_allocate returns memory that is aligned for any vector, or NULL.
void *ortrun_allocate(size_t size);
// ortrun_allocate_lasting is for memory that outlives a run, and keeps it out of the way of runs.
void *ortrun_allocate_lasting(size_t size);
void ortrun_release(void *memory);
// ortrun_warm_heap has the system provide the heap's first pages.
void ortrun_warm_heap(size_t size);
// A thread calls these before and after a run.
void ortrun_enter_lane(void);
void ortrun_leave_lane(void);
// ortrun_trim_malloc gives the memory that malloc has free back to the system.
void ortrun_trim_malloc(void);

// operators.c

// ortrun_add_operator adds one of our operators to a domain. It is never freed.
OrtStatus *ortrun_add_operator(OrtCustomOpDomain *, const char *name, bool bytes);
// A thread calls ortrun_note_threads before a run, with the number of threads that the session has.
void ortrun_note_threads(int64_t threads);
