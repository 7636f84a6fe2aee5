// Holds api_table.h against ONNX Runtime's own header. See api_test.go.

#include <stddef.h>

#include "api_table.h"
#include "onnxruntime_c_api.h"

#define MEMBER(type, name, offset, result, parameters) \
	_Static_assert(offsetof(type, name) == (offset), #name " is in another place"); \
	_Static_assert(__builtin_types_compatible_p(__typeof__(((type *)0)->name), result(*) parameters), #name " has another type");

#define FUNCTION(slot, result, name, parameters, arguments) MEMBER(OrtApi, name, slot * sizeof(void *), result, parameters)
ORT_FUNCTIONS(FUNCTION)

#define RELEASE(slot, name) FUNCTION(slot, void, Release##name, (Ort##name *), ())
ORT_RELEASES(RELEASE)

#define CONSTANT(name, value) _Static_assert(name == value, #name " has another value");
ORT_CONSTANTS(CONSTANT)

// Each struct is laid out as api.h does it, and compared field by field.
#define FIELD(result, name, parameters) result(*name) parameters;
struct base {
	ORT_API_BASE_FIELDS(FIELD)
};
struct allocator {
	uint32_t version;
	ORT_ALLOCATOR_FIELDS(FIELD)
};
struct custom_op {
	uint32_t version;
	ORT_CUSTOM_OP_FIELDS(FIELD)
};

#define BASE_FIELD(result, name, parameters) MEMBER(OrtApiBase, name, offsetof(struct base, name), result, parameters)
ORT_API_BASE_FIELDS(BASE_FIELD)

#define ALLOCATOR_FIELD(result, name, parameters) MEMBER(OrtAllocator, name, offsetof(struct allocator, name), result, parameters)
ORT_ALLOCATOR_FIELDS(ALLOCATOR_FIELD)

#define CUSTOM_OP_FIELD(result, name, parameters) MEMBER(OrtCustomOp, name, offsetof(struct custom_op, name), result, parameters)
ORT_CUSTOM_OP_FIELDS(CUSTOM_OP_FIELD)

#ifdef EXTRA_ROW
EXTRA_ROW
#endif
