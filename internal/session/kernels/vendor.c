// Go's cpu package does not say who made the processor, so this file asks CPUID.

#include "layer.h"

#ifdef KERNELS_X86

#include <cpuid.h>

static bool on_amd;

// In a virtual machine CPUID takes as long as a small layer, so it is asked once.
__attribute__((constructor)) static void find_vendor(void) {
	unsigned eax, ebx, ecx, edx;
	on_amd = __get_cpuid(0, &eax, &ebx, &ecx, &edx) && ebx == signature_AMD_ebx;
}

bool kernels_on_amd(void) { return on_amd; }

#else

bool kernels_on_amd(void) { return false; }

#endif
