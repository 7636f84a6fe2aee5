// Go takes its random numbers from bcryptprimitives.dll, which wine 8 lacks. This stands in for it.

#include <windows.h>

BOOLEAN NTAPI SystemFunction036(void *buffer, ULONG size); // RtlGenRandom

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *buffer, SIZE_T size) { return SystemFunction036(buffer, size); }
