#include "native.h"

#include <string.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <signal.h>
#endif

// OrtApi is a table of functions that only ever grows at its end, so a
// function's place in it is fixed for good.
enum {
	API_VERSION = 24,
	CREATE_CPU_MEMORY_INFO = 69,
	HAS_VALUE = 192,
	SESSION_GET_EP_GRAPH_ASSIGNMENT_INFO = 407,
	EP_ASSIGNED_SUBGRAPH_GET_EP_NAME = 408,
};
static void *const *api;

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
	typedef struct {
		void *const *(*GetApi)(uint32_t version);
	} OrtApiBase;
	const OrtApiBase *(*get_base)(void) = entry_point(path);
	api = get_base ? get_base()->GetApi(API_VERSION) : NULL;
	return api != NULL;
}

int ortrun_can_load(const char *name) {
#ifdef _WIN32
	return LoadLibraryA(name) != NULL;
#else
	return dlopen(name, RTLD_LAZY) != NULL;
#endif
}

OrtStatus *ortrun_has_value(const OrtValue *value, int *has) {
	OrtStatus *(*has_value)(const OrtValue *, int *) = api[HAS_VALUE];
	return has_value(value, has);
}

OrtStatus *ortrun_leaves_cpu(const OrtSession *session, int *leaves) {
	OrtStatus *(*get_parts)(const OrtSession *, const void *const **, size_t *) = api[SESSION_GET_EP_GRAPH_ASSIGNMENT_INFO];
	OrtStatus *(*get_provider)(const void *, const char **) = api[EP_ASSIGNED_SUBGRAPH_GET_EP_NAME];
	const void *const *parts = NULL;
	size_t count = 0;
	*leaves = 0;
	OrtStatus *status = get_parts(session, &parts, &count);
	for (size_t i = 0; !status && i < count; i++) {
		const char *provider = NULL;
		status = get_provider(parts[i], &provider);
		*leaves |= !status && strcmp(provider, "CPUExecutionProvider") != 0;
	}
	return status;
}

OrtStatus *ortrun_host_memory(OrtMemoryInfo **info) {
	enum { DEVICE_ALLOCATOR = 0, DEFAULT_MEMORY = 0 };
	OrtStatus *(*create)(int, int, OrtMemoryInfo **) = api[CREATE_CPU_MEMORY_INFO];
	return create(DEVICE_ALLOCATOR, DEFAULT_MEMORY, info);
}

#ifndef __linux__
OrtAllocator *ortrun_heap(const OrtMemoryInfo *info) { return NULL; }
void ortrun_warm_heap(size_t size) {}
void ortrun_enter_lane(void) {}
void ortrun_leave_lane(void) {}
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
