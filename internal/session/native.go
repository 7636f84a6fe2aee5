//nolint:gocritic // it finds fault with the pointer checks that cgo generates
package session

// #cgo linux LDFLAGS: -ldl
// #include "native.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"unsafe"

	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/ops"
)

// These are made once, and never freed.
var (
	hostMemory       *C.OrtMemoryInfo // says that a buffer is in main memory
	defaultAllocator *C.OrtAllocator
	operators        *C.OrtCustomOpDomain
)

func startNative(libraryPath string) error {
	var c call
	defer c.release()
	if C.ortrun_find_api(c.cString(libraryPath)) == 0 {
		return fmt.Errorf("%s is not loaded", libraryPath)
	}
	var info *C.OrtMemoryInfo
	var allocator *C.OrtAllocator
	var domain *C.OrtCustomOpDomain
	c.ok(C.ort_CreateCpuMemoryInfo(C.OrtDeviceAllocator, C.OrtMemTypeDefault, &info))
	c.ok(C.ort_GetAllocatorWithDefaultOptions(&allocator))
	c.ok(C.ort_CreateCustomOpDomain(c.cString(ops.Domain), &domain))
	for _, layer := range ops.All() {
		if c.err == nil {
			c.ok(C.ortrun_add_operator(domain, c.cString(layer.Op()), layer.Arithmetic == ops.Bytes))
		}
	}
	if c.err != nil {
		return c.err
	}
	hostMemory = info
	defaultAllocator = allocator
	operators = domain
	if heap := C.ortrun_heap(hostMemory); heap != nil {
		return register(ort.RegisterAllocator, unsafe.Pointer(heap))
	}
	return nil
}

// Warm has a spare core fetch the memory that a first run on an input of so many
// values will need, which can take a third of that run. Call it before [Start].
func Warm(values int) {
	const bytesEach, most = 20, 64 << 20 // the smallest YOLOs use 12 to 28
	if runtime.GOMAXPROCS(0) > 1 {
		go C.ortrun_warm_heap(C.size_t(min(bytesEach*values, most)))
	}
}

// returnFreeMemory gives the system what Go and C have freed. A rewrite leaves several
// copies of the weights behind, which would otherwise add to the peak of the runs.
func returnFreeMemory() {
	debug.FreeOSMemory()
	C.ortrun_trim_malloc()
}

// allocateLasting returns memory outside Go's heap, in huge pages where there are any.
func allocateLasting(size int) (*memory, error) {
	start := C.ortrun_allocate_lasting(C.size_t(max(size, 1)))
	if start == nil {
		return nil, errors.New("it needs more memory than is available")
	}
	return &memory{unsafe.Slice((*byte)(start), size), func() { C.ortrun_release(start) }}, nil
}

// register names the binding's own C type, as only inference can.
func register[T any](with func(*T) error, allocator unsafe.Pointer) error {
	return with((*T)(allocator))
}

// handle returns the session that the binding keeps to itself.
func handle(s *ort.DynamicAdvancedSession) *C.OrtSession {
	return (*C.OrtSession)(reflect.ValueOf(s).Elem().FieldByName("s").Elem().FieldByName("ortSession").UnsafePointer())
}

// addOperators lets a session use our kernels.
func addOperators(options *ort.SessionOptions) error {
	var c call
	c.ok(C.ort_AddCustomOpDomain((*C.OrtSessionOptions)(reflect.ValueOf(options).Elem().FieldByName("o").UnsafePointer()), operators))
	return c.err
}

// keepSignals notes Go's signal handlers, and returns the function that puts
// them back. CUDA's libraries replace them, after which Ctrl+C is fatal.
func keepSignals() (restore func()) {
	saved := C.ortrun_save_signals()
	return func() { C.ortrun_restore_signals(saved) }
}

func canLoad(library string) bool {
	var c call
	defer c.release()
	return C.ortrun_can_load(c.cString(library)) != 0
}

// leavesCPU says whether any part of the model runs on another device.
func leavesCPU(s *ort.DynamicAdvancedSession) (bool, error) {
	var c call
	var leaves C.int
	c.ok(C.ortrun_leaves_cpu(handle(s), &leaves))
	return leaves != 0, c.err
}

// runNative makes one run. It returns the outputs for which into has no memory.
func (s *Session) runNative(ctx context.Context, inputNames []string, inputs, into []*onnx.Value) ([]*onnx.Value, error) {
	var c call
	defer c.release()
	in, out := c.lendAll(inputs), c.lendAll(into)
	var options *C.OrtRunOptions
	if c.err != nil || !c.ok(C.ort_CreateRunOptions(&options)) {
		return nil, c.err
	}
	defer C.ort_ReleaseRunOptions(options)

	terminated := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		new(call).ok(C.ort_RunOptionsSetTerminate(options)) // it only sets a flag
		close(terminated)
	})
	runtime.LockOSThread()
	C.ortrun_enter_lane()
	C.ortrun_note_threads(C.int64_t(s.threads))
	c.ok(C.ort_Run(handle(s.binding), options, c.cStrings(inputNames), unsafe.SliceData(in), C.size_t(len(in)),
		c.cStrings(s.outputs), C.size_t(len(out)), unsafe.SliceData(out)))
	C.ortrun_leave_lane()
	runtime.UnlockOSThread()
	if !stop() {
		<-terminated // options must outlive it
	}

	results := make([]*onnx.Value, len(out))
	for i, value := range out {
		if into[i] == nil && value != nil {
			results[i] = c.fetch(c.own(value))
		}
	}
	return results, c.err
}

// call owns what is lent to ONNX Runtime, or made by it, for one piece of work.
// It keeps the first error.
type call struct {
	pinner runtime.Pinner
	values []*C.OrtValue
	err    error
}

func (c *call) release() {
	for _, value := range slices.Backward(c.values) {
		C.ort_ReleaseValue(value)
	}
	c.pinner.Unpin()
}

func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// ok takes the status that a function returned.
func (c *call) ok(status *C.OrtStatus) bool {
	if status != nil {
		c.fail(errors.New(C.GoString(C.ort_GetErrorMessage(status))))
		C.ort_ReleaseStatus(status)
	}
	return status == nil
}

func (c *call) own(value *C.OrtValue) *C.OrtValue {
	c.values = append(c.values, value)
	return value
}

func (c *call) cString(s string) *C.char {
	if strings.Contains(s, "\x00") {
		c.fail(fmt.Errorf("the string %q holds a NUL, at which ONNX Runtime would end it", s))
	}
	first := &append([]byte(s), 0)[0]
	c.pinner.Pin(first)
	return (*C.char)(unsafe.Pointer(first))
}

func (c *call) cStrings(values []string) **C.char {
	pointers := make([]*C.char, len(values), len(values)+1)
	for i, s := range values {
		pointers[i] = c.cString(s)
	}
	return unsafe.SliceData(pointers)
}

func (c *call) lendAll(values []*onnx.Value) []*C.OrtValue {
	lent := make([]*C.OrtValue, len(values))
	for i, v := range values {
		if v != nil && c.err == nil {
			lent[i] = c.own(c.lend(v))
		}
	}
	return lent
}

// lend wraps v for ONNX Runtime, which then works on v's own numbers.
func (c *call) lend(v *onnx.Value) (lent *C.OrtValue) {
	if v.Kind != onnx.KindTensor {
		return c.lendContainer(v)
	}
	shape := make([]C.int64_t, len(v.Shape))
	for i, size := range v.Shape {
		shape[i] = C.int64_t(size)
	}
	sizes, rank := unsafe.SliceData(shape), C.size_t(len(shape))
	elem := C.uint(renumber(v.Elem, onnxOrder, runtimeOrder))
	if len(v.Data) > 0 {
		c.pinner.Pin(&v.Data[0])
		c.ok(C.ort_CreateTensorWithDataAsOrtValue(hostMemory, unsafe.Pointer(&v.Data[0]), C.size_t(len(v.Data)), sizes, rank, elem, &lent))
	} else if c.ok(C.ort_CreateTensorAsOrtValue(defaultAllocator, sizes, rank, elem, &lent)) && len(v.Strings) > 0 {
		c.ok(C.ort_FillStringTensor(lent, c.cStrings(v.Strings), C.size_t(len(v.Strings))))
	}
	return lent
}

func (c *call) lendContainer(v *onnx.Value) (lent *C.OrtValue) {
	kind := C.uint(C.ONNX_TYPE_SEQUENCE)
	if v.Kind == onnx.KindMap {
		kind = C.ONNX_TYPE_MAP
	}
	items := c.lendAll(v.Items)
	switch {
	case len(items) == 0:
		return c.emptySequence(v.Elem)
	case slices.Contains(items, nil):
		c.fail(errors.New("ONNX Runtime cannot take a sequence with gaps"))
	default:
		c.ok(C.ort_CreateValue(&items[0], C.size_t(len(items)), kind, &lent))
	}
	return lent
}

// emptySequence has a model make what the C API refuses to.
func (c *call) emptySequence(elem onnx.ElemType) (made *C.OrtValue) {
	node := (&onnx.Node{Op: "SequenceEmpty", Outputs: []string{"y"}}).SetAttr("dtype", int(elem))
	s, err := Open(oneNode(node, nil), Options{Threads: 1})
	if err != nil {
		c.fail(err)
		return nil
	}
	defer s.Close()
	c.ok(C.ort_Run(handle(s.binding), nil, nil, nil, 0, c.cStrings(s.outputs), 1, &made))
	return made
}

// The C API has ONNX's numbers for every element type but float8_e8m0fnu, uint2
// and int2, which it gained in another order.
var onnxOrder, runtimeOrder = []onnx.ElemType{24, 25, 26}, []onnx.ElemType{26, 24, 25}

func renumber(elem onnx.ElemType, from, to []onnx.ElemType) onnx.ElemType {
	if i := slices.Index(from, elem); i >= 0 {
		return to[i]
	}
	return elem
}

// fetch copies a value out of ONNX Runtime.
func (c *call) fetch(value *C.OrtValue) *onnx.Value {
	var present C.int
	var kind C.uint
	if c.err != nil || !c.ok(C.ort_HasValue(value, &present)) || present == 0 || !c.ok(C.ort_GetValueType(value, &kind)) {
		return nil
	}
	v := &onnx.Value{Kind: onnx.KindSequence}
	switch kind {
	case C.ONNX_TYPE_TENSOR:
		return c.fetchTensor(value)
	case C.ONNX_TYPE_MAP:
		v.Kind = onnx.KindMap // its items are the keys and the values
	case C.ONNX_TYPE_SEQUENCE:
	default:
		c.fail(errors.New("an output is a sparse tensor or an opaque value, which ortrun cannot read"))
		return nil
	}
	var count C.size_t
	c.ok(C.ort_GetValueCount(value, &count))
	for i := range C.int(count) {
		var item *C.OrtValue
		if !c.ok(C.ort_GetValue(value, i, defaultAllocator, &item)) {
			return nil
		}
		v.Items = append(v.Items, c.fetch(c.own(item)))
	}
	return v
}

func (c *call) fetchTensor(value *C.OrtValue) *onnx.Value {
	var info *C.OrtTensorTypeAndShapeInfo
	if !c.ok(C.ort_GetTensorTypeAndShape(value, &info)) {
		return nil
	}
	defer C.ort_ReleaseTensorTypeAndShapeInfo(info)
	var elem C.uint
	var rank C.size_t
	c.ok(C.ort_GetTensorElementType(info, &elem))
	c.ok(C.ort_GetDimensionsCount(info, &rank))
	shape := make([]C.int64_t, rank)
	c.ok(C.ort_GetDimensions(info, unsafe.SliceData(shape), rank))

	v, n := &onnx.Value{Kind: onnx.KindTensor, Elem: renumber(onnx.ElemType(elem), runtimeOrder, onnxOrder), Shape: make([]int, rank)}, 1
	for i, size := range shape {
		v.Shape[i] = int(size)
		n *= int(size)
	}
	var data unsafe.Pointer
	switch {
	case c.err != nil || n == 0:
	case v.Elem == onnx.String:
		for i := range C.size_t(n) {
			v.Strings = append(v.Strings, c.fetchString(value, i))
		}
	case v.Elem.Bits() == 0:
		c.fail(fmt.Errorf("an output has elements of the unknown %s", v.Elem))
	case c.ok(C.ort_GetTensorMutableData(value, &data)):
		v.Data = slices.Clone(unsafe.Slice((*byte)(data), (n*v.Elem.Bits()+7)/8))
	}
	return v
}

func (c *call) fetchString(value *C.OrtValue, i C.size_t) string {
	var length C.size_t
	c.ok(C.ort_GetStringTensorElementLength(value, i, &length))
	text := make([]byte, length+1)
	c.ok(C.ort_GetStringTensorElement(value, length, i, unsafe.Pointer(&text[0])))
	return string(text[:length])
}
