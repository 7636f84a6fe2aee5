// libjpeg reports errors by longjmp, which must not cross a Go frame. Each
// function here catches them, and returns a status.

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

typedef enum { JPEG_DONE, JPEG_FAILED, JPEG_TRUNCATED, JPEG_TOO_MANY_SCANS } jpeg_status;

typedef struct {
	struct jpeg_error_mgr manager;
	jmp_buf escape;
	jpeg_status status;
	int ran_out; // the decoder has asked for bytes beyond the last
	char message[JMSG_LENGTH_MAX];
} jpeg_errors;

typedef struct {
	struct jpeg_decompress_struct info;
	struct jpeg_progress_mgr progress;
	jpeg_errors errors;
	int max_scans;
	size_t scratch; // bytes that reader_start will allocate
	JSAMPARRAY inks; // one row of a CMYK picture
} jpeg_reader;

// reader_open reads the header into a zeroed reader. data must stay in place
// until reader_close, which is due whatever the status.
jpeg_status reader_open(jpeg_reader *r, const unsigned char *data, size_t size, int max_scans);
jpeg_status reader_start(jpeg_reader *r);
// reader_rows decodes the next count rows in out_color_space, or as RGB if that is CMYK.
jpeg_status reader_rows(jpeg_reader *r, unsigned char *rgb, size_t stride, int count);
void reader_close(jpeg_reader *r);

typedef struct {
	struct jpeg_compress_struct info;
	struct jpeg_destination_mgr destination;
	jpeg_errors errors;
	unsigned char *data; // the file, for the caller to free whatever the status
	size_t size;
} jpeg_writer;

// writer_encode encodes RGB pixels with a zeroed writer.
jpeg_status writer_encode(jpeg_writer *w, unsigned char *rgb, size_t stride, int width, int height, int quality);
