// The binding's Go layer cannot return a scalar, a 16-bit float or an empty
// optional, nor take a scalar string or run without inputs. Its C layer, a thin
// cover over ONNX Runtime's own API, has none of those faults, so values and
// runs go through that. These are its declarations at the version that go.mod
// pins, less the type names.

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct OrtStatus OrtStatus;
typedef struct OrtValue OrtValue;
typedef struct OrtSession OrtSession;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;

enum { ONNX_TYPE_TENSOR = 1, ONNX_TYPE_SEQUENCE, ONNX_TYPE_MAP };

const char *GetErrorMessage(OrtStatus *);
void ReleaseOrtStatus(OrtStatus *);

OrtStatus *CreateRunOptions(OrtRunOptions **);
OrtStatus *RunOptionsSetTerminate(OrtRunOptions *);
void ReleaseRunOptions(OrtRunOptions *);
OrtStatus *RunOrtSessionWithOptions(OrtSession *, OrtValue **inputs, char **input_names, int input_count,
                                    OrtValue **outputs, char **output_names, int output_count, OrtRunOptions *);

OrtStatus *CreateOrtTensorWithShape(void *data, size_t size, int64_t *shape, int64_t rank, OrtMemoryInfo *, int elem, OrtValue **);
OrtStatus *CreateTensorAsOrtValue(int64_t *shape, int64_t rank, int elem, OrtValue **);
OrtStatus *FillStringTensor(OrtValue *, char **strings, size_t count);
OrtStatus *CreateOrtValue(OrtValue **items, size_t count, int kind, OrtValue **);
void ReleaseOrtValue(OrtValue *);

OrtStatus *GetValueType(OrtValue *, int *kind);
OrtStatus *GetValueCount(OrtValue *, size_t *);
OrtStatus *GetValue(OrtValue *, int index, OrtValue **);
OrtStatus *GetTensorTypeAndShape(const OrtValue *, OrtTensorTypeAndShapeInfo **);
OrtStatus *GetTensorElementType(const OrtTensorTypeAndShapeInfo *, int *);
OrtStatus *GetDimensionsCount(const OrtTensorTypeAndShapeInfo *, size_t *);
OrtStatus *GetDimensions(const OrtTensorTypeAndShapeInfo *, int64_t *, size_t);
void ReleaseTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo *);
OrtStatus *GetTensorMutableData(OrtValue *, void **);
OrtStatus *GetStringTensorElementLength(OrtValue *, size_t index, size_t *);
OrtStatus *GetStringTensorElement(OrtValue *, size_t length, size_t index, void *);

// What the binding lacks altogether is in native.c.

// ortrun_find_api returns 0 unless the library at path is loaded and has API 24.
int ortrun_find_api(const char *path);
// ortrun_can_load says whether the loader finds a library of that name.
int ortrun_can_load(const char *name);
OrtStatus *ortrun_has_value(const OrtValue *, int *);
// ortrun_leaves_cpu says whether any node runs on a provider other than the CPU's.
OrtStatus *ortrun_leaves_cpu(const OrtSession *, int *);

OrtStatus *ortrun_host_memory(OrtMemoryInfo **);

// An allocator as it was in ONNX Runtime 1.17. Later versions add optional parts.
enum { ORT_ALLOCATOR_VERSION = 17 };
typedef struct OrtAllocator {
	uint32_t version;
	void *(*Alloc)(struct OrtAllocator *, size_t);
	void (*Free)(struct OrtAllocator *, void *);
	const OrtMemoryInfo *(*Info)(const struct OrtAllocator *);
} OrtAllocator;

// ortrun_heap makes the allocator of heap_linux.c, or returns NULL.
OrtAllocator *ortrun_heap(const OrtMemoryInfo *);
// ortrun_warm_heap has the system provide its first pages.
void ortrun_warm_heap(size_t size);
// A thread calls these before and after a run.
void ortrun_enter_lane(void);
void ortrun_leave_lane(void);

// ortrun_restore_signals puts back the handlers that were saved, and frees them.
void *ortrun_save_signals(void);
void ortrun_restore_signals(void *);
