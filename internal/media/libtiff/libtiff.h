#include <stddef.h>
#include <stdint.h>

// tiff_file is a TIFF file in memory. libtiff passes it to each callback.
typedef struct {
	struct tiff *tiff;
	const uint8_t *data;
	uint64_t size, offset;
	char error[256]; // the first error since it was emptied
} tiff_file;

// These return 0 if they fail.
int tiff_load(const char *library);
int tiff_open(tiff_file *f);
int tiff_select(tiff_file *f, uint32_t page);
int tiff_decode_jpeg_to_rgb(tiff_file *f);
int tiff_read_rgba(tiff_file *f, uint32_t width, uint32_t height, void *pixels);

// tiff_read_block returns the number of bytes that it decoded, or -1.
int64_t tiff_read_block(tiff_file *f, int tiled, uint32_t x, uint32_t y, uint16_t plane, void *block, int64_t size);

// These return a tag's value, its default, or 0. The caller must know the tag's type.
uint16_t tiff_short(tiff_file *f, uint32_t tag);
uint32_t tiff_long(tiff_file *f, uint32_t tag);

// tiff_extra_samples returns how many samples follow the colours, and points at their meanings.
uint16_t tiff_extra_samples(tiff_file *f, uint16_t **meanings);

void tiff_close(tiff_file *f);
