//go:build !nolibjpeg

#include <stdlib.h>

#include "libjpeg.h"

#include <jerror.h>

static void escape(j_common_ptr info, jpeg_status status) {
	jpeg_errors *errors = (jpeg_errors *)info->err;
	errors->status = status;
	longjmp(errors->escape, 1);
}

static void on_error(j_common_ptr info) {
	jpeg_errors *errors = (jpeg_errors *)info->err;
	info->err->format_message(info, errors->message);
	escape(info, errors->ran_out ? JPEG_TRUNCATED : JPEG_FAILED);
}

// on_message makes an error of each warning after which libjpeg would invent
// pixels. Running out of bytes is none yet: only the end marker may be missing.
static void on_message(j_common_ptr info, int level) {
	if (level >= 0) return;
	switch (info->err->msg_code) {
	case JWRN_JPEG_EOF:
		((jpeg_errors *)info->err)->ran_out = 1;
		break;
	case JWRN_HIT_MARKER:
		escape(info, JPEG_TRUNCATED);
		break;
	case JWRN_MUST_RESYNC:
	case JWRN_HUFF_BAD_CODE:
#if JPEG_LIB_VERSION >= 70 || defined(D_ARITH_CODING_SUPPORTED)
	case JWRN_ARITH_BAD_CODE:
#endif
		on_error(info);
	}
}

static struct jpeg_error_mgr *catch_errors(jpeg_errors *errors) {
	jpeg_std_error(&errors->manager);
	errors->manager.error_exit = on_error;
	errors->manager.emit_message = on_message;
	return &errors->manager;
}

static void count_scans(j_common_ptr info) {
	jpeg_reader *r = (jpeg_reader *)info;
	if (r->info.input_scan_number > r->max_scans) escape(info, JPEG_TOO_MANY_SCANS);
}

jpeg_status reader_open(jpeg_reader *r, const unsigned char *data, size_t size, int max_scans) {
	j_decompress_ptr info = &r->info;
	info->err = catch_errors(&r->errors);
	if (setjmp(r->errors.escape)) return r->errors.status;
	jpeg_create_decompress(info);
	r->max_scans = max_scans;
	r->progress.progress_monitor = count_scans;
	info->progress = &r->progress;
	jpeg_mem_src(info, data, size);
	jpeg_read_header(info, TRUE);
	info->out_color_space = info->num_components == 4 ? JCS_CMYK : JCS_RGB;
	if (jpeg_has_multiple_scans(info)) {
		for (int c = 0; c < info->num_components; c++) {
			r->scratch += sizeof(JBLOCK) * info->comp_info[c].width_in_blocks * info->comp_info[c].height_in_blocks;
		}
	}
	return JPEG_DONE;
}

// lacks_scans reports whether a file that ran out did so between two scans.
static int lacks_scans(j_decompress_ptr info) {
	for (int c = 0; c < info->num_components; c++) {
		if (!info->comp_info[c].quant_table) return 1; // set by a component's first scan
		for (int k = 0; info->progressive_mode && k < DCTSIZE2; k++) {
			if (info->coef_bits[c][k] != 0) return 1;
		}
	}
	return 0;
}

jpeg_status reader_start(jpeg_reader *r) {
	j_decompress_ptr info = &r->info;
	if (setjmp(r->errors.escape)) return r->errors.status;
	jpeg_start_decompress(info); // reads all the scans, if there are several
	if (r->errors.ran_out && lacks_scans(info)) return JPEG_TRUNCATED;
	if (info->out_color_space == JCS_CMYK) {
		r->inks = info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE, 4 * info->output_width, 1);
	}
	return JPEG_DONE;
}

// read_inks decodes a row of Adobe's inverted CMYK, and rounds as OpenCV does.
static void read_inks(jpeg_reader *r, unsigned char *rgb) {
	jpeg_read_scanlines(&r->info, r->inks, 1);
	const unsigned char *ink = r->inks[0];
	for (JDIMENSION x = 0; x < r->info.output_width; x++, ink += 4) {
		for (int c = 0; c < 3; c++) *rgb++ = ink[3] - ((255 - ink[c]) * ink[3] >> 8);
	}
}

jpeg_status reader_rows(jpeg_reader *r, unsigned char *rgb, size_t stride, int count) {
	if (setjmp(r->errors.escape)) return r->errors.status;
	for (int y = 0; y < count; y++) {
		JSAMPROW row = rgb + y * stride;
		if (r->inks) {
			read_inks(r, row);
		} else {
			jpeg_read_scanlines(&r->info, &row, 1);
		}
	}
	// Arithmetic coding may stop early by design, so only the end marker shows that it is whole.
	return r->errors.ran_out && r->info.arith_code ? JPEG_TRUNCATED : JPEG_DONE;
}

void reader_close(jpeg_reader *r) { jpeg_destroy_decompress(&r->info); }

// jpeg_mem_dest loses track of its buffer after an error, so the writer grows its own.
static boolean grow(j_compress_ptr info) {
	jpeg_writer *w = (jpeg_writer *)info;
	size_t more = w->size ? w->size : 1 << 18;
	unsigned char *data = realloc(w->data, w->size + more);
	if (!data) ERREXIT1(info, JERR_OUT_OF_MEMORY, 0);
	w->destination.next_output_byte = data + w->size;
	w->destination.free_in_buffer = more;
	w->data = data;
	w->size += more;
	return TRUE;
}

static void begin_file(j_compress_ptr info) { grow(info); }

static void end_file(j_compress_ptr info) { ((jpeg_writer *)info)->size -= info->dest->free_in_buffer; }

jpeg_status writer_encode(jpeg_writer *w, unsigned char *rgb, size_t stride, int width, int height, int quality) {
	j_compress_ptr info = &w->info;
	info->err = catch_errors(&w->errors);
	if (!setjmp(w->errors.escape)) {
		jpeg_create_compress(info);
		w->destination.init_destination = begin_file;
		w->destination.empty_output_buffer = grow;
		w->destination.term_destination = end_file;
		info->dest = &w->destination;
		info->image_width = width;
		info->image_height = height;
		info->input_components = 3;
		info->in_color_space = JCS_RGB;
		jpeg_set_defaults(info);
		jpeg_set_quality(info, quality, TRUE);
		jpeg_start_compress(info, TRUE);
		for (int y = 0; y < height; y++) {
			JSAMPROW row = rgb + y * stride;
			jpeg_write_scanlines(info, &row, 1);
		}
		jpeg_finish_compress(info);
	}
	jpeg_destroy_compress(info);
	return w->errors.status;
}
