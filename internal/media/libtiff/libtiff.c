#include "libtiff.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define open_library(name) ((void *)LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS))
#define find_symbol(library, name) ((void *)GetProcAddress(library, name))
#else
#include <dlfcn.h>
#define open_library(name) dlopen(name, RTLD_NOW | RTLD_LOCAL)
#define find_symbol dlsym
#endif

typedef struct tiff TIFF;
typedef void (*handler)(const char *module, const char *format, va_list args);
typedef void (*file_handler)(void *file, const char *module, const char *format, va_list args);
typedef ptrdiff_t (*transfer)(void *file, void *buffer, ptrdiff_t size);

// What is used of libtiff 4: the result, name and parameters of each function.
#define FUNCTIONS(X) \
	X(TIFF *, TIFFClientOpen, const char *, const char *, void *, transfer, transfer, uint64_t (*)(void *, uint64_t, int), \
	  int (*)(void *), uint64_t (*)(void *), int (*)(void *, void **, uint64_t *), void (*)(void *, void *, uint64_t)) \
	X(void, TIFFClose, TIFF *) \
	X(int, TIFFSetDirectory, TIFF *, uint32_t) \
	X(int, TIFFGetFieldDefaulted, TIFF *, uint32_t, ...) \
	X(int, TIFFSetField, TIFF *, uint32_t, ...) \
	X(uint32_t, TIFFComputeStrip, TIFF *, uint32_t, uint16_t) \
	X(uint32_t, TIFFComputeTile, TIFF *, uint32_t, uint32_t, uint32_t, uint16_t) \
	X(ptrdiff_t, TIFFReadEncodedStrip, TIFF *, uint32_t, void *, ptrdiff_t) \
	X(ptrdiff_t, TIFFReadEncodedTile, TIFF *, uint32_t, void *, ptrdiff_t) \
	X(int, TIFFReadRGBAImageOriented, TIFF *, uint32_t, uint32_t, uint32_t *, int, int) \
	X(handler, TIFFSetErrorHandler, handler) \
	X(handler, TIFFSetWarningHandler, handler) \
	X(file_handler, TIFFSetErrorHandlerExt, file_handler) \
	X(file_handler, TIFFSetWarningHandlerExt, file_handler)

#define FIELD(result, name, ...) result (*name)(__VA_ARGS__);
static struct { FUNCTIONS(FIELD) } lib;

// Where libtiff's own header is installed, the compiler holds the table against it.
#if __has_include(<tiffio.h>)
#include <tiffio.h>
#if TIFFLIB_VERSION >= 20221213 // before 4.5, a page's number had 16 bits
#define CHECK(result, name, ...) _Static_assert(__builtin_types_compatible_p(__typeof__(lib.name), __typeof__(&name)) || \
	!__builtin_types_compatible_p(tmsize_t, ptrdiff_t), #name " differs from its header");
FUNCTIONS(CHECK)
#endif
#endif

enum { TAG_ORIENTATION = 274, TAG_EXTRA_SAMPLES = 338, TAG_JPEG_COLOUR_MODE = 65538, JPEG_COLOUR_MODE_RGB = 1 };

static void on_error(void *file, const char *module, const char *format, va_list args) {
	tiff_file *f = file;
	if (f && !f->error[0]) {
		vsnprintf(f->error, sizeof f->error, format, args);
	}
}

// libjpeg only warns of damaged data, and fills in the rest with grey.
static void on_warning(void *file, const char *module, const char *format, va_list args) {
	if (module && strcmp(module, "JPEGLib") == 0) {
		on_error(file, module, format, args);
	}
}

int tiff_load(const char *name) {
	void *library = open_library(name);
	if (!library) {
		return 0;
	}
#define FIND(result, name, ...) \
	lib.name = find_symbol(library, #name); \
	if (!lib.name) { \
		return 0; \
	}
	FUNCTIONS(FIND)
	lib.TIFFSetErrorHandler(NULL); // the default ones print to stderr
	lib.TIFFSetWarningHandler(NULL);
	lib.TIFFSetErrorHandlerExt(on_error);
	lib.TIFFSetWarningHandlerExt(on_warning);
	return 1;
}

static ptrdiff_t on_read(void *file, void *buffer, ptrdiff_t size) {
	tiff_file *f = file;
	if (size < 0 || f->offset >= f->size) {
		return 0;
	}
	if ((uint64_t)size > f->size - f->offset) {
		size = f->size - f->offset;
	}
	memcpy(buffer, f->data + f->offset, size);
	f->offset += size;
	return size;
}

static uint64_t on_seek(void *file, uint64_t offset, int whence) {
	tiff_file *f = file;
	f->offset = offset + (whence == SEEK_CUR ? f->offset : whence == SEEK_END ? f->size : 0);
	return f->offset;
}

static ptrdiff_t on_write(void *file, void *buffer, ptrdiff_t size) { return -1; }
static int on_close(void *file) { return 0; }
static uint64_t on_size(void *file) { return ((tiff_file *)file)->size; }

int tiff_open(tiff_file *f) {
	// The data is not offered as mapped memory, in which libtiff gives no reason for a tile that is cut off.
	f->tiff = lib.TIFFClientOpen("", "r", f, on_read, on_write, on_seek, on_close, on_size, NULL, NULL);
	return f->tiff != NULL;
}

int tiff_select(tiff_file *f, uint32_t page) { return lib.TIFFSetDirectory(f->tiff, page); }

int tiff_decode_jpeg_to_rgb(tiff_file *f) { return lib.TIFFSetField(f->tiff, TAG_JPEG_COLOUR_MODE, JPEG_COLOUR_MODE_RGB); }

int tiff_read_rgba(tiff_file *f, uint32_t width, uint32_t height, void *pixels) {
	const int stop_on_error = 1;
	// To ask for the file's own orientation leaves the rows as they are stored.
	return lib.TIFFReadRGBAImageOriented(f->tiff, width, height, pixels, tiff_short(f, TAG_ORIENTATION), stop_on_error);
}

int64_t tiff_read_block(tiff_file *f, int tiled, uint32_t x, uint32_t y, uint16_t plane, void *block, int64_t size) {
	if (tiled) {
		return lib.TIFFReadEncodedTile(f->tiff, lib.TIFFComputeTile(f->tiff, x, y, 0, plane), block, size);
	}
	return lib.TIFFReadEncodedStrip(f->tiff, lib.TIFFComputeStrip(f->tiff, y, plane), block, size);
}

uint16_t tiff_short(tiff_file *f, uint32_t tag) {
	uint16_t value = 0;
	lib.TIFFGetFieldDefaulted(f->tiff, tag, &value);
	return value;
}

uint32_t tiff_long(tiff_file *f, uint32_t tag) {
	uint32_t value = 0;
	lib.TIFFGetFieldDefaulted(f->tiff, tag, &value);
	return value;
}

uint16_t tiff_extra_samples(tiff_file *f, uint16_t **meanings) {
	uint16_t count = 0;
	lib.TIFFGetFieldDefaulted(f->tiff, TAG_EXTRA_SAMPLES, &count, meanings);
	return count;
}

void tiff_close(tiff_file *f) {
	if (f->tiff) {
		lib.TIFFClose(f->tiff);
	}
}
