// Our kernels as custom operators of ONNX Runtime. onnx/fuse writes the nodes, and its
// package comment lists their inputs and attributes.

#include <string.h>

#include "kernels/kernels.h"
#include "native.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
	FLOAT = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
	UINT8 = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
	INT8 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
	INT32 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
	INT64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
};

typedef struct {
	OrtCustomOp op; // first, so that ONNX Runtime's pointer to it is a pointer to the whole
	const char *name;
	kernels_method method;
	bool quantised;
} operator_type;

// Each method is an operator of its own, so that a profile tells them apart.
static operator_type operators[] = {
	{.name = "ortrun.Conv", KERNELS_DIRECT},
	{.name = "ortrun.PlanarConv", KERNELS_PLANAR},
	{.name = "ortrun.Int16Conv", KERNELS_INT16},
	{.name = "ortrun.WinogradConv", KERNELS_WINOGRAD},
	{.name = "ortrun.DepthwiseConv", KERNELS_DEPTHWISE},
	{.name = "ortrun.MaxPool", KERNELS_MAX_POOL},
	{.name = "ortrun.AveragePool", KERNELS_AVERAGE_POOL},
	{.name = "ortrun.Bilinear", KERNELS_BILINEAR},
	{.name = "ortrun.Copy", KERNELS_COPY},
	{.name = "ortrun.Shuffle", KERNELS_SHUFFLE},
	{.name = "ortrun.Unshuffle", KERNELS_UNSHUFFLE},
	{.name = "ortrun.ChannelsFirst", KERNELS_CHANNELS_FIRST},
	{.name = "ortrun.ChannelsLast", KERNELS_CHANNELS_LAST},
	{.name = "ortrun.QConv", KERNELS_DIRECT, true},
	{.name = "ortrun.QPlanarConv", KERNELS_PLANAR, true},
	{.name = "ortrun.QWinogradConv", KERNELS_WINOGRAD, true},
	{.name = "ortrun.QDepthwiseConv", KERNELS_DEPTHWISE, true},
	{.name = "ortrun.QMaxPool", KERNELS_MAX_POOL, true},
	{.name = "ortrun.QCopy", KERNELS_COPY, true},
	{.name = "ortrun.QChannelsFirst", KERNELS_CHANNELS_FIRST, true},
	{.name = "ortrun.QChannelsLast", KERNELS_CHANNELS_LAST, true},
};

// The values of the string attributes, in the order of their enums.
static const char *const instruction_names[] = {"avx2", "avx2+vnni", "avx512", "avx512+vnni", NULL};
static const char *const activation_names[] = {"", "silu", "clip", "leaky_relu", "hard_swish", NULL};
static const char *const residual_names[] = {"", "before", "after", NULL};
static const char *const padding_names[] = {"", "ceil", "same_upper", "same_lower", "global", NULL};
static const char *const coordinate_names[] = {"", "pytorch_half_pixel", "align_corners", "asymmetric", NULL};

// present takes the status of reading an attribute, which fails if the node lacks it.
static bool present(OrtStatus *status) {
	ort_ReleaseStatus(status);
	return status == NULL;
}

// read_ints returns the length of a list, and leaves values as they are if there is none.
static size_t read_ints(const OrtKernelInfo *node, const char *name, int64_t *values, size_t room) {
	return present(ort_KernelInfoGetAttributeArray_int64(node, name, values, &room)) ? room : 0;
}

// read_choice returns the place of a string among names, or -1. Left out, it is "".
static int read_choice(const OrtKernelInfo *node, const char *name, const char *const *names) {
	char text[32] = "";
	present(ort_KernelInfoGetAttribute_string(node, name, text, &(size_t){sizeof text}));
	for (int i = 0; names[i]; i++) {
		if (strcmp(text, names[i]) == 0) {
			return i;
		}
	}
	return -1;
}

static const char *read_spec(const operator_type *type, const OrtKernelInfo *node, kernels_spec *spec) {
	int instructions = read_choice(node, "instructions", instruction_names);
	int activation = read_choice(node, "activation", activation_names);
	int residual = read_choice(node, "residual", residual_names);
	int padding = read_choice(node, "padding", padding_names);
	int coordinates = read_choice(node, "coordinates", coordinate_names);
	if (instructions < 0 || activation < 0 || residual < 0 || padding < 0 || coordinates < 0) {
		return "an attribute of the node has an unknown value";
	}
	int64_t kernel[] = {1, 1}, strides[] = {1, 1}, dilations[] = {1, 1}, pads[4] = {0}, zeros[2] = {0}, count_padding = 0;
	read_ints(node, "kernel_shape", kernel, COUNT(kernel));
	read_ints(node, "strides", strides, COUNT(strides));
	read_ints(node, "dilations", dilations, COUNT(dilations));
	read_ints(node, "pads", pads, COUNT(pads));
	read_ints(node, "zero_points", zeros, COUNT(zeros));
	read_ints(node, "count_include_pad", &count_padding, 1);
	*spec = (kernels_spec){
		.instructions = instructions,
		.method = type->method,
		.quantised = type->quantised,
		.y = {kernel[0], strides[0], dilations[0], pads[0], pads[2]},
		.x = {kernel[1], strides[1], dilations[1], pads[1], pads[3]},
		.padding = padding,
		.count_padding = count_padding,
		.coordinates = coordinates,
		.activation = activation,
		.residual = residual,
		.input_zero = zeros[0],
		.output_zero = zeros[1],
	};
	read_ints(node, "channels", &spec->outputs, 1);
	read_ints(node, "residual_first", &spec->residual_first, 1);
	present(ort_KernelInfoGetAttribute_float(node, "alpha", &spec->alpha));
	present(ort_KernelInfoGetAttribute_float(node, "beta", &spec->beta));
	int64_t sources[3 * KERNELS_MAX_SOURCES];
	spec->source_count = read_ints(node, "sources", sources, COUNT(sources)) / 3;
	for (int64_t i = 0; i < spec->source_count; i++) {
		spec->sources[i] = (kernels_source){sources[3 * i], sources[3 * i + 1], sources[3 * i + 2]};
	}
	return NULL;
}

// in_parallel uses the session's own threads. That can only fail before any task has run.
static void in_parallel(void *context, void (*task)(void *, size_t), void *argument, size_t count) {
	if (!present(ort_KernelContext_ParallelFor(context, task, count, 0, argument))) {
		for (size_t i = 0; i < count; i++) {
			task(argument, i);
		}
	}
}

static const kernels_host host = {ortrun_allocate, ortrun_allocate_lasting, ortrun_release, in_parallel, ortrun_unload_file_pages};

static OrtStatus *status_of(const char *failure) { return failure ? ort_CreateStatus(ORT_FAIL, failure) : NULL; }

static OrtStatus *create_kernel(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *node, void **kernel) {
	kernels_spec spec;
	const char *failure = read_spec((const operator_type *)op, node, &spec);
	return status_of(failure ? failure : kernels_create(&spec, &host, (kernels_layer **)kernel));
}

static void destroy_kernel(void *kernel) {
	if (kernel) {
		kernels_destroy(kernel);
	}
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

// read_input reads the next input, which must have this type and rank.
static kernels_tensor read_input(input_reader *r, unsigned elem, size_t rank) {
	kernels_tensor tensor = {.shape = {1, 1, 1, 1}};
	const OrtValue *value = NULL;
	OrtTensorTypeAndShapeInfo *info;
	if (r->status || !check(r, ort_KernelContext_GetInput(r->context, r->next++, &value)) ||
	    !check(r, status_of(value ? NULL : "an input is missing")) || !check(r, ort_GetTensorTypeAndShape(value, &info))) {
		return tensor;
	}
	unsigned its_elem;
	size_t its_rank;
	if (check(r, ort_GetTensorElementType(info, &its_elem)) && check(r, ort_GetDimensionsCount(info, &its_rank)) &&
	    check(r, status_of(its_elem == elem && its_rank == rank ? NULL : "an input has the wrong element type or rank")) &&
	    check(r, ort_GetDimensions(info, tensor.shape, rank))) {
		check(r, ort_GetTensorMutableData((OrtValue *)value, &tensor.data));
	}
	ort_ReleaseTensorTypeAndShapeInfo(info);
	return tensor;
}

// read_constant reads the next input, which must have so many elements.
static const void *read_constant(input_reader *r, unsigned elem, size_t rank, int64_t count) {
	kernels_tensor t = read_input(r, elem, rank);
	if (!r->status && t.shape[0] * t.shape[1] * t.shape[2] * t.shape[3] != count) {
		r->status = status_of("the weights do not suit the layer");
	}
	return t.data;
}

static OrtStatus *compute(void *kernel, OrtKernelContext *context) {
	const kernels_spec *spec = kernels_spec_of(kernel);
	input_reader r = {context};
	kernels_tensor inputs[KERNELS_MAX_SOURCES + 1];
	for (int64_t i = 0; i < spec->source_count + (spec->residual != KERNELS_NO_RESIDUAL); i++) {
		inputs[i] = read_input(&r, spec->quantised ? UINT8 : FLOAT, 4);
	}
	if (spec->method == KERNELS_BILINEAR && !(spec->alpha > 0)) {
		const int64_t *sizes = read_constant(&r, INT64, 1, 4);
		if (!r.status) {
			inputs[1] = (kernels_tensor){.shape = {sizes[0], sizes[2], sizes[3], sizes[1]}};
		}
	}
	kernels_constants constants = {0};
	int64_t weights = kernels_weight_count(kernel);
	if (weights > 0) {
		constants.weights = read_constant(&r, spec->quantised ? INT8 : FLOAT, 4, weights);
		constants.bias = read_constant(&r, spec->quantised ? INT32 : FLOAT, 1, spec->outputs);
	}
	if (weights > 0 && spec->quantised) {
		constants.scales = read_constant(&r, FLOAT, 1, spec->outputs);
		constants.table = read_constant(&r, UINT8, 1, 256);
	}
	int64_t shape[4];
	OrtValue *output;
	void *data;
	if (!r.status && check(&r, status_of(kernels_shape(kernel, inputs, shape))) &&
	    check(&r, ort_KernelContext_GetOutput(context, 0, shape, COUNT(shape), &output)) && check(&r, ort_GetTensorMutableData(output, &data))) {
		return status_of(kernels_run(kernel, &constants, inputs, data, context));
	}
	return r.status;
}

// Every operator takes one or more inputs of any types, and gives one output.
static const char *get_name(const OrtCustomOp *op) { return ((const operator_type *)op)->name; }
static const char *get_provider(const OrtCustomOp *op) { return "CPUExecutionProvider"; }
static size_t count_one(const OrtCustomOp *op) { return 1; }
static unsigned any_type(const OrtCustomOp *op, size_t i) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; }
static unsigned output_type(const OrtCustomOp *op, size_t i) { return ((const operator_type *)op)->quantised ? UINT8 : FLOAT; }
static unsigned variadic(const OrtCustomOp *op, size_t i) { return INPUT_OUTPUT_VARIADIC; }
static unsigned required(const OrtCustomOp *op, size_t i) { return INPUT_OUTPUT_REQUIRED; }
static int default_memory(const OrtCustomOp *op, size_t i) { return OrtMemTypeDefault; }
static int one(const OrtCustomOp *op) { return 1; }
static int no(const OrtCustomOp *op) { return false; }

OrtStatus *ortrun_operators(OrtCustomOpDomain **domain) {
	OrtStatus *status = ort_CreateCustomOpDomain("ortrun", domain);
	for (size_t i = 0; i < COUNT(operators) && !status; i++) {
		operators[i].op = (OrtCustomOp){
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
			.KernelDestroy = destroy_kernel,
		};
		status = ort_CustomOpDomain_Add(*domain, &operators[i].op);
	}
	return status;
}
