// Go's cpu package does not say who made the processor, so this file asks CPUID.

#include "layer.h"

#ifdef KERNELS_X86

#include <cpuid.h>

bool kernels_on_amd(void) {
	unsigned eax, ebx, ecx, edx;
	return __get_cpuid(0, &eax, &ebx, &ecx, &edx) && ebx == signature_AMD_ebx;
}

#else

bool kernels_on_amd(void) { return false; }

#endif
