// ONNX Runtime's C API, as far as ortrun calls it directly. The binding's Go layer has
// no custom operators, cannot return a scalar, a 16-bit float or an empty optional, and
// cannot take a scalar string or run without inputs.
//
// The API's function Run is ort_Run here, and so on. All facts are in api_table.h.

#include <stddef.h>
#include <stdint.h>

#include "api_table.h"

typedef struct OrtAllocator OrtAllocator;
typedef struct OrtApi OrtApi;
typedef struct OrtApiBase OrtApiBase;
typedef struct OrtCustomOp OrtCustomOp;
typedef struct OrtCustomOpDomain OrtCustomOpDomain;
typedef struct OrtEpAssignedSubgraph OrtEpAssignedSubgraph;
typedef struct OrtKernelContext OrtKernelContext;
typedef struct OrtKernelInfo OrtKernelInfo;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtShapeInferContext OrtShapeInferContext;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtValue OrtValue;

#define CONSTANT(name, value) name = value,
enum { ORT_CONSTANTS(CONSTANT) };

enum { ORT_STRUCT_VERSION = 17 };

#define FIELD(result, name, parameters) result(*name) parameters;
struct OrtApiBase {
	ORT_API_BASE_FIELDS(FIELD)
};
struct OrtAllocator {
	uint32_t version;
	ORT_ALLOCATOR_FIELDS(FIELD)
};
struct OrtCustomOp {
	uint32_t version;
	ORT_CUSTOM_OP_FIELDS(FIELD)
};

// ortrun_api is the loaded library's OrtApi, once ortrun_find_api has succeeded.
extern void *const *ortrun_api;

#define FUNCTION(slot, result, name, parameters, arguments) \
	static inline result ort_##name parameters { return ((result(*) parameters)ortrun_api[slot]) arguments; }
ORT_FUNCTIONS(FUNCTION)

#define RELEASE(slot, name) \
	static inline void ort_Release##name(Ort##name *object) { ((void (*)(Ort##name *))ortrun_api[slot])(object); }
ORT_RELEASES(RELEASE)
