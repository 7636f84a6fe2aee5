package ortlib

/*
#include <stdint.h>

// These call functions of NVIDIA's libraries through their addresses. The driver's return 0 for success.
static int cu_init(uintptr_t f) { return ((int (*)(unsigned))f)(0); }
static int cu_get(uintptr_t f, int *value) { return ((int (*)(int *))f)(value); }
static int cu_device_get(uintptr_t f, int *device, int index) { return ((int (*)(int *, int))f)(device, index); }
static int cu_name(uintptr_t f, char *name, int size, int device) { return ((int (*)(char *, int, int))f)(name, size, device); }
static int cu_attribute(uintptr_t f, int *value, int which, int device) { return ((int (*)(int *, int, int))f)(value, which, device); }
static int32_t trt_version(uintptr_t f) { return ((int32_t (*)(void))f)(); }
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"

	"ortrun/internal/base/hint"
)

// The libraries of NVIDIA's driver and of TensorRT, which tests replace.
var driverName, tensorRTName = nvidiaLibraries()

func nvidiaLibraries() (driver, tensorRT string) {
	if runtime.GOOS == "windows" {
		return "nvcuda.dll", "nvinfer_10.dll"
	}
	return "libcuda.so.1", "libnvinfer.so.10"
}

// CheckDriver fails if the GPU build is wanted on a machine that has no NVIDIA
// driver. It is quick, so that it can come before any download.
func (o Options) CheckDriver() error {
	if !o.GPU || o.ForLater {
		return nil
	}
	_, err := openDriver()
	return err
}

// openDriver loads the driver's library, which then stays loaded.
func openDriver() (module, error) {
	driver, err := openModule(driverName)
	if err != nil {
		return driver, hint.With(fmt.Errorf("cannot use cuda or tensorrt, because NVIDIA's driver does not load (%s: %w)", driverName, err),
			"install the driver, start the container with --gpus all, or leave out --device to run on the CPU")
	}
	return driver, nil
}

// Card is an NVIDIA graphics card.
type Card struct {
	Name       string `json:"name"`
	Capability string `json:"compute_capability"` // such as 8.6
	CUDA       string `json:"cuda"`               // the newest version that its driver supports
}

// Cards lists the cards in the order of --device cuda:N. It starts the driver,
// which may replace the process's signal handlers.
func Cards() ([]Card, error) {
	driver, err := openDriver()
	if err != nil {
		return nil, err
	}
	functions := map[string]C.uintptr_t{}
	for _, name := range []string{"cuInit", "cuDriverGetVersion", "cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetName", "cuDeviceGetAttribute"} {
		address, _ := driver.lookUp(name)
		if address == 0 {
			return nil, fmt.Errorf("%s has no function %s", driverName, name)
		}
		functions[name] = C.uintptr_t(address)
	}
	var version, count C.int
	err = driverError(C.cu_init(functions["cuInit"]),
		C.cu_get(functions["cuDriverGetVersion"], &version), C.cu_get(functions["cuDeviceGetCount"], &count))
	if err != nil {
		return nil, err
	}

	const capabilityMajor, capabilityMinor = 75, 76 // in CUdevice_attribute
	cards := make([]Card, count)
	for i := range cards {
		var device, major, minor C.int
		var name [256]C.char
		if err := driverError(C.cu_device_get(functions["cuDeviceGet"], &device, C.int(i))); err != nil {
			return nil, err
		}
		err := driverError(C.cu_name(functions["cuDeviceGetName"], &name[0], C.int(len(name)-1), device),
			C.cu_attribute(functions["cuDeviceGetAttribute"], &major, capabilityMajor, device),
			C.cu_attribute(functions["cuDeviceGetAttribute"], &minor, capabilityMinor, device))
		if err != nil {
			return nil, err
		}
		cards[i] = Card{C.GoString(&name[0]), fmt.Sprintf("%d.%d", major, minor), fmt.Sprintf("%d.%d", version/1000, version%1000/10)}
	}
	return cards, nil
}

// driverError returns the first of the driver's results that is a failure.
func driverError(results ...C.int) error {
	const noDevice = 100
	for _, result := range results {
		if result == noDevice {
			return errors.New("NVIDIA's driver finds no card")
		} else if result != 0 {
			return fmt.Errorf("NVIDIA's driver fails with the error code %d", result)
		}
	}
	return nil
}

// TensorRTVersion returns the version of the installed TensorRT, as it numbers itself.
func TensorRTVersion() (int, error) {
	library, err := openModule(tensorRTName)
	if err != nil {
		return 0, err
	}
	address, _ := library.lookUp("getInferLibVersion")
	if address == 0 {
		return 0, errors.New(tensorRTName + " does not tell its version")
	}
	return int(C.trt_version(C.uintptr_t(address))), nil
}
