#include "native.h"

#include <string.h>

#ifdef _WIN32
#include <malloc.h>
#include <windows.h>
#else
#include <dlfcn.h>
#include <signal.h>
#endif

void *const *ortrun_api;

static void *entry_point(const char *path) {
#ifdef _WIN32
	WCHAR wide[4096];
	HMODULE library = MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, 4096) ? GetModuleHandleW(wide) : NULL;
	return library ? (void *)GetProcAddress(library, "OrtGetApiBase") : NULL;
#else
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	return library ? dlsym(library, "OrtGetApiBase") : NULL;
#endif
}

int ortrun_find_api(const char *path) {
	const OrtApiBase *(*get_base)(void) = entry_point(path);
	ortrun_api = get_base ? (void *const *)get_base()->GetApi(ORT_API_VERSION) : NULL;
	return ortrun_api != NULL;
}

int ortrun_can_load(const char *name) {
#ifdef _WIN32
	return LoadLibraryA(name) != NULL;
#else
	return dlopen(name, RTLD_LAZY) != NULL;
#endif
}

OrtStatus *ortrun_leaves_cpu(const OrtSession *session, int *leaves) {
	const OrtEpAssignedSubgraph *const *parts = NULL;
	size_t count = 0;
	*leaves = 0;
	OrtStatus *status = ort_Session_GetEpGraphAssignmentInfo(session, &parts, &count);
	for (size_t i = 0; !status && i < count; i++) {
		const char *provider = NULL;
		status = ort_EpAssignedSubgraph_GetEpName(parts[i], &provider);
		*leaves |= !status && strcmp(provider, "CPUExecutionProvider") != 0;
	}
	return status;
}

// ONNX Runtime does not look at what an allocator returns: it expects a C++
// exception, which C cannot throw. Its own allocator throws one for us when it is
// asked for more than any machine has.
void ortrun_throw_bad_alloc(void) {
	OrtAllocator *allocator = NULL;
	if (ort_GetAllocatorWithDefaultOptions(&allocator) == NULL) {
		allocator->Alloc(allocator, SIZE_MAX / 2);
	}
}

#ifndef __linux__
OrtAllocator *ortrun_heap(const OrtMemoryInfo *info) { return NULL; }
void ortrun_warm_heap(size_t size) {}
void ortrun_enter_lane(void) {}
void ortrun_leave_lane(void) {}
void ortrun_trim_malloc(void) {}
void *ortrun_allocate_lasting(size_t size) { return ortrun_allocate(size); }

#ifdef _WIN32
void *ortrun_allocate(size_t size) { return _aligned_malloc(size, 64); }
void ortrun_release(void *memory) { _aligned_free(memory); }
#else
void *ortrun_allocate(size_t size) { return aligned_alloc(64, (size + 63) / 64 * 64); }
void ortrun_release(void *memory) { free(memory); }
#endif
#endif

#ifdef _WIN32

void *ortrun_save_signals(void) { return NULL; }
void ortrun_restore_signals(void *saved) {}

#else

enum { LAST_SIGNAL = 31 }; // of the standard ones

void *ortrun_save_signals(void) {
	struct sigaction *saved = calloc(LAST_SIGNAL + 1, sizeof *saved);
	for (int number = 1; saved && number <= LAST_SIGNAL; number++) {
		sigaction(number, NULL, &saved[number]);
	}
	return saved;
}

void ortrun_restore_signals(void *handlers) {
	struct sigaction *saved = handlers;
	for (int number = 1; saved && number <= LAST_SIGNAL; number++) {
		sigaction(number, &saved[number], NULL); // refused for SIGKILL and SIGSTOP, harmlessly
	}
	free(saved);
}

#endif
