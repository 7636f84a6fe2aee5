// All that ortrun assumes about ONNX Runtime's C API. api.h turns these tables into
// declarations, and api_test.go checks every row against the header in the binding's
// module. An enum is written as unsigned, the type that it is compatible with.

// OrtApi is a list of functions that only ever grows at its end, so a function's slot
// is fixed for good. Each row is (slot, result, name, parameters, arguments).
// clang-format off
#define ORT_FUNCTIONS(X) \
	X(0, OrtStatus *, CreateStatus, (unsigned code, const char *message), (code, message)) \
	X(2, const char *, GetErrorMessage, (const OrtStatus *status), (status)) \
	X(9, OrtStatus *, Run, (OrtSession *session, const OrtRunOptions *options, const char *const *input_names, const OrtValue *const *inputs, \
	                        size_t input_count, const char *const *output_names, size_t output_count, OrtValue **outputs), \
	  (session, options, input_names, inputs, input_count, output_names, output_count, outputs)) \
	X(26, OrtStatus *, CreateCustomOpDomain, (const char *name, OrtCustomOpDomain **domain), (name, domain)) \
	X(27, OrtStatus *, CustomOpDomain_Add, (OrtCustomOpDomain *domain, const OrtCustomOp *op), (domain, op)) \
	X(28, OrtStatus *, AddCustomOpDomain, (OrtSessionOptions *options, OrtCustomOpDomain *domain), (options, domain)) \
	X(39, OrtStatus *, CreateRunOptions, (OrtRunOptions **options), (options)) \
	X(46, OrtStatus *, RunOptionsSetTerminate, (OrtRunOptions *options), (options)) \
	X(48, OrtStatus *, CreateTensorAsOrtValue, (OrtAllocator *allocator, const int64_t *shape, size_t rank, unsigned elem, OrtValue **value), \
	  (allocator, shape, rank, elem, value)) \
	X(49, OrtStatus *, CreateTensorWithDataAsOrtValue, \
	  (const OrtMemoryInfo *memory, void *data, size_t size, const int64_t *shape, size_t rank, unsigned elem, OrtValue **value), \
	  (memory, data, size, shape, rank, elem, value)) \
	X(51, OrtStatus *, GetTensorMutableData, (OrtValue *value, void **data), (value, data)) \
	X(52, OrtStatus *, FillStringTensor, (OrtValue *value, const char *const *strings, size_t count), (value, strings, count)) \
	X(60, OrtStatus *, GetTensorElementType, (const OrtTensorTypeAndShapeInfo *info, unsigned *elem), (info, elem)) \
	X(61, OrtStatus *, GetDimensionsCount, (const OrtTensorTypeAndShapeInfo *info, size_t *rank), (info, rank)) \
	X(62, OrtStatus *, GetDimensions, (const OrtTensorTypeAndShapeInfo *info, int64_t *shape, size_t rank), (info, shape, rank)) \
	X(65, OrtStatus *, GetTensorTypeAndShape, (const OrtValue *value, OrtTensorTypeAndShapeInfo **info), (value, info)) \
	X(67, OrtStatus *, GetValueType, (const OrtValue *value, unsigned *kind), (value, kind)) \
	X(69, OrtStatus *, CreateCpuMemoryInfo, (int allocator, int kind, OrtMemoryInfo **memory), (allocator, kind, memory)) \
	X(78, OrtStatus *, GetAllocatorWithDefaultOptions, (OrtAllocator **allocator), (allocator)) \
	X(80, OrtStatus *, GetValue, (const OrtValue *value, int index, OrtAllocator *allocator, OrtValue **item), (value, index, allocator, item)) \
	X(81, OrtStatus *, GetValueCount, (const OrtValue *value, size_t *count), (value, count)) \
	X(82, OrtStatus *, CreateValue, (const OrtValue *const *items, size_t count, unsigned kind, OrtValue **value), (items, count, kind, value)) \
	X(90, OrtStatus *, KernelContext_GetInput, (const OrtKernelContext *context, size_t index, const OrtValue **value), (context, index, value)) \
	X(91, OrtStatus *, KernelContext_GetOutput, (OrtKernelContext *context, size_t index, const int64_t *shape, size_t rank, OrtValue **value), \
	  (context, index, shape, rank, value)) \
	X(127, OrtStatus *, GetStringTensorElementLength, (const OrtValue *value, size_t index, size_t *length), (value, index, length)) \
	X(128, OrtStatus *, GetStringTensorElement, (const OrtValue *value, size_t length, size_t index, void *text), (value, length, index, text)) \
	X(163, OrtStatus *, KernelInfoGetAttributeArray_int64, (const OrtKernelInfo *node, const char *name, int64_t *values, size_t *count), \
	  (node, name, values, count)) \
	X(192, OrtStatus *, HasValue, (const OrtValue *value, int *has), (value, has)) \
	X(274, OrtStatus *, KernelContext_ParallelFor, \
	  (const OrtKernelContext *context, void (*task)(void *, size_t), size_t count, size_t batches, void *argument), \
	  (context, task, count, batches, argument)) \
	X(407, OrtStatus *, Session_GetEpGraphAssignmentInfo, (const OrtSession *session, const OrtEpAssignedSubgraph *const **parts, size_t *count), \
	  (session, parts, count)) \
	X(408, OrtStatus *, EpAssignedSubgraph_GetEpName, (const OrtEpAssignedSubgraph *part, const char **name), (part, name))

// The functions that free an object, as (slot, name): ReleaseStatus frees an OrtStatus.
#define ORT_RELEASES(X) X(93, Status) X(96, Value) X(97, RunOptions) X(99, TensorTypeAndShapeInfo)

#define ORT_CONSTANTS(X) \
	X(ORT_API_VERSION, 24) X(ORT_FAIL, 1) X(OrtDeviceAllocator, 0) X(OrtMemTypeDefault, 0) X(INPUT_OUTPUT_REQUIRED, 0) X(INPUT_OUTPUT_VARIADIC, 2) \
	X(ONNX_TYPE_TENSOR, 1) X(ONNX_TYPE_SEQUENCE, 2) X(ONNX_TYPE_MAP, 3) \
	X(ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED, 0) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, 1) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, 2) \
	X(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, 7)

// The structs of functions, in order, as (result, name, parameters). The last two start
// with a version, by which ONNX Runtime knows that they end here, as they did in 1.17.
#define ORT_API_BASE_FIELDS(X) X(const OrtApi *, GetApi, (uint32_t))

#define ORT_ALLOCATOR_FIELDS(X) \
	X(void *, Alloc, (OrtAllocator *, size_t)) \
	X(void, Free, (OrtAllocator *, void *)) \
	X(const OrtMemoryInfo *, Info, (const OrtAllocator *))

#define ORT_CUSTOM_OP_FIELDS(X) \
	X(void *, CreateKernel, (const OrtCustomOp *, const OrtApi *, const OrtKernelInfo *)) \
	X(const char *, GetName, (const OrtCustomOp *)) \
	X(const char *, GetExecutionProviderType, (const OrtCustomOp *)) \
	X(unsigned, GetInputType, (const OrtCustomOp *, size_t)) \
	X(size_t, GetInputTypeCount, (const OrtCustomOp *)) \
	X(unsigned, GetOutputType, (const OrtCustomOp *, size_t)) \
	X(size_t, GetOutputTypeCount, (const OrtCustomOp *)) \
	X(void, KernelCompute, (void *, OrtKernelContext *)) \
	X(void, KernelDestroy, (void *)) \
	X(unsigned, GetInputCharacteristic, (const OrtCustomOp *, size_t)) \
	X(unsigned, GetOutputCharacteristic, (const OrtCustomOp *, size_t)) \
	X(int, GetInputMemoryType, (const OrtCustomOp *, size_t)) \
	X(int, GetVariadicInputMinArity, (const OrtCustomOp *)) \
	X(int, GetVariadicInputHomogeneity, (const OrtCustomOp *)) \
	X(int, GetVariadicOutputMinArity, (const OrtCustomOp *)) \
	X(int, GetVariadicOutputHomogeneity, (const OrtCustomOp *)) \
	X(OrtStatus *, CreateKernelV2, (const OrtCustomOp *, const OrtApi *, const OrtKernelInfo *, void **)) \
	X(OrtStatus *, KernelComputeV2, (void *, OrtKernelContext *)) \
	X(OrtStatus *, InferOutputShapeFn, (const OrtCustomOp *, OrtShapeInferContext *)) \
	X(int, GetStartVersion, (const OrtCustomOp *)) \
	X(int, GetEndVersion, (const OrtCustomOp *))
// clang-format on
