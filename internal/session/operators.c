// Our kernels as custom operators of ONNX Runtime. Package onnx/ops describes their nodes. By the
// time that ONNX Runtime sees one, its constants are replaced by one input with all packed constants.

#include <string.h>

#include "kernels/kernels.h"
#include "native.h"

enum {
	FLOAT = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
	UINT8 = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
	INT64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
};

typedef struct {
	OrtCustomOp op; // first, so that ONNX Runtime's pointer to it is a pointer to the whole
	char name[64];
	bool bytes; // its output is uint8, and not float
} operator_type;

static const char out_of_memory[] = "Failed to allocate memory";

static OrtStatus *status_of(const char *failure) { return failure ? ort_CreateStatus(ORT_FAIL, failure) : NULL; }

// A kernel is a kernels_spec.
static OrtStatus *create_kernel(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *node, void **kernel) {
	kernels_spec *spec = *kernel = calloc(1, sizeof *spec);
	if (!spec) {
		return status_of(out_of_memory);
	}
	OrtStatus *status = ort_KernelInfoGetAttributeArray_int64(node, "layer", *kernel, &(size_t){sizeof *spec / sizeof(int64_t)});
	return status ? status : status_of(kernels_check(spec));
}

// ONNX Runtime does not tell an operator how many threads its session has. But it calls each
// operator on the thread that started the run, so that thread notes the number.
static __thread int64_t threads_of_run = 1;

void ortrun_note_threads(int64_t threads) { threads_of_run = threads; }

// in_parallel uses the session's own threads. That can only fail before any task has run.
static void in_parallel(const kernels_host *host, void (*task)(void *, size_t), void *argument, size_t count) {
	OrtStatus *status = ort_KernelContext_ParallelFor(host->context, task, count, 0, argument);
	for (size_t i = 0; i < count && status; i++) {
		task(argument, i);
	}
	ort_ReleaseStatus(status);
}

// The inputs of one run, which are read in order. It keeps the first failure.
typedef struct {
	OrtKernelContext *context;
	size_t next;
	OrtStatus *status;
} input_reader;

static bool check(input_reader *r, OrtStatus *status) {
	r->status = status;
	return status == NULL;
}

static bool expect(input_reader *r, bool holds, const char *failure) { return check(r, status_of(holds ? NULL : failure)); }

// read_input reads the next input, which must have this type.
static kernels_tensor read_input(input_reader *r, unsigned elem) {
	kernels_tensor tensor = {0};
	const OrtValue *value = NULL;
	OrtTensorTypeAndShapeInfo *info;
	if (r->status || !check(r, ort_KernelContext_GetInput(r->context, r->next++, &value)) ||
	    !expect(r, value, "an input is missing") || !check(r, ort_GetTensorTypeAndShape(value, &info))) {
		return tensor;
	}
	unsigned its_elem;
	size_t rank;
	if (check(r, ort_GetTensorElementType(info, &its_elem)) && check(r, ort_GetDimensionsCount(info, &rank)) &&
	    expect(r, its_elem == elem && rank <= KERNELS_MAX_RANK, "an input has the wrong element type or rank") &&
	    check(r, ort_GetDimensions(info, tensor.shape, rank))) {
		tensor.rank = rank;
		check(r, ort_GetTensorMutableData((OrtValue *)value, &tensor.data));
	}
	ort_ReleaseTensorTypeAndShapeInfo(info);
	return tensor;
}

// read_list reads the next input, which must be a list with at least and at most so many elements.
static kernels_tensor read_list(input_reader *r, unsigned elem, int64_t least, int64_t most) {
	kernels_tensor list = read_input(r, elem);
	if (!r->status) {
		expect(r, list.rank == 1 && list.shape[0] >= least && list.shape[0] <= most, "an input has the wrong length");
	}
	return list;
}

static OrtStatus *compute(void *kernel, OrtKernelContext *context) {
	const kernels_spec *spec = kernel;
	input_reader r = {context};
	kernels_tensor inputs[KERNELS_MAX_SOURCES + 2], output;
	int64_t maps = spec->source_count + (spec->residual != KERNELS_NO_RESIDUAL);
	for (int64_t i = 0; i < maps; i++) {
		inputs[i] = read_input(&r, spec->arithmetic == KERNELS_BYTES ? UINT8 : FLOAT);
	}
	int64_t numbers = kernels_number_count(spec), size = kernels_packed_size(spec);
	if (numbers > 0) {
		inputs[maps] = read_list(&r, INT64, numbers, numbers);
	}
	const char *packed = size > 0 ? read_list(&r, UINT8, spec->packed_at + size, INT64_MAX).data : NULL;
	OrtValue *value;
	if (r.status || !check(&r, status_of(kernels_shape(spec, inputs, &output))) ||
	    !check(&r, ort_KernelContext_GetOutput(context, 0, output.shape, output.rank, &value)) ||
	    !check(&r, ort_GetTensorMutableData(value, &output.data))) {
		return r.status;
	}
	kernels_host host = {ortrun_allocate, ortrun_release, in_parallel, threads_of_run, context};
	return status_of(kernels_run(spec, packed ? packed + spec->packed_at : NULL, inputs, output.data, &host));
}

// Every operator takes one or more inputs of any types, and gives one output.
static const char *get_name(const OrtCustomOp *op) { return ((const operator_type *)op)->name; }
static const char *get_provider(const OrtCustomOp *op) { return "CPUExecutionProvider"; }
static size_t count_one(const OrtCustomOp *op) { return 1; }
static unsigned any_type(const OrtCustomOp *op, size_t i) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; }
static unsigned output_type(const OrtCustomOp *op, size_t i) { return ((const operator_type *)op)->bytes ? UINT8 : FLOAT; }
static unsigned variadic(const OrtCustomOp *op, size_t i) { return INPUT_OUTPUT_VARIADIC; }
static unsigned required(const OrtCustomOp *op, size_t i) { return INPUT_OUTPUT_REQUIRED; }
static int default_memory(const OrtCustomOp *op, size_t i) { return OrtMemTypeDefault; }
static int one(const OrtCustomOp *op) { return 1; }
static int no(const OrtCustomOp *op) { return false; }

OrtStatus *ortrun_add_operator(OrtCustomOpDomain *domain, const char *name, bool bytes) {
	operator_type *type = calloc(1, sizeof *type);
	if (!type) {
		return status_of(out_of_memory);
	}
	strncpy(type->name, name, sizeof type->name - 1);
	type->bytes = bytes;
	type->op = (OrtCustomOp){
		.version = ORT_STRUCT_VERSION,
		.GetName = get_name,
		.GetExecutionProviderType = get_provider,
		.GetInputType = any_type,
		.GetInputTypeCount = count_one,
		.GetInputCharacteristic = variadic,
		.GetInputMemoryType = default_memory,
		.GetVariadicInputMinArity = one,
		.GetVariadicInputHomogeneity = no,
		.GetOutputType = output_type,
		.GetOutputTypeCount = count_one,
		.GetOutputCharacteristic = required,
		.GetVariadicOutputMinArity = one,
		.GetVariadicOutputHomogeneity = no,
		.GetStartVersion = one,
		.GetEndVersion = one,
		.CreateKernelV2 = create_kernel,
		.KernelComputeV2 = compute,
		.KernelDestroy = free,
	};
	return ort_CustomOpDomain_Add(domain, &type->op);
}
