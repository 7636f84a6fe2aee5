// A letterbox pads a photo with bands of equal rows. Where the rows under a window are
// the same as those under the window above it, so is the row of outputs. That row is
// copied, and the band lives on in the next layer, a little narrower.
//
// Equal rows are found by comparing this run's inputs, so nothing is kept between runs.

#include "layer.h"

enum { PROBE = 64 }; // bytes

// rows_equal compares a row of a source with the one above, or only a few bytes of them.
// Those are from the middle, as a tall photo has its padding at the sides.
static bool rows_equal(const source *s, int64_t image, int64_t height, int64_t y, bool wholly) {
	int64_t bytes = s->row - s->pixel + s->bytes, skipped = wholly ? 0 : bytes / 2;
	if (s->upsample > 1 && y % s->upsample != 0) {
		return true;
	}
	for (int64_t plane = 0; plane < s->planes; plane++) {
		int64_t row = (image * s->planes + plane) * height + y;
		const char *from = s->data + (s->upsample > 1 ? row / s->upsample : row) * s->row + skipped;
		if (memcmp(from, from - s->row, wholly ? bytes : MIN(bytes - skipped, PROBE)) != 0) {
			return false;
		}
	}
	return true;
}

static bool inputs_equal(const job *j, int64_t y, bool wholly) {
	for (int64_t i = 0; i < j->layer->spec->source_count; i++) {
		if (!rows_equal(&j->sources[i], j->repeats->image, j->in_height, y, wholly)) {
			return false;
		}
	}
	return true;
}

// confirm_row has a block for each row of the input, and then for each of the output.
static void confirm_row(const job *j, int64_t block, char *scratch) {
	repeats *r = j->repeats;
	int64_t y = block - j->in_height;
	if (y < 0 && r->inputs[block]) {
		r->inputs[block] = inputs_equal(j, block, true);
	} else if (y >= 0 && r->outputs[y] && j->residual.data) {
		r->outputs[y] = rows_equal(&j->residual, r->image, j->height, y, true);
	}
}

// follow_inputs keeps the output rows that repeat by what is known of the input rows,
// in bands that are worth skipping. It says whether there are any.
static bool follow_inputs(const job *j) {
	repeats *r = j->repeats;
	// A band splits the rows that are computed, which can cost Winograd a row of tiles.
	int64_t least = j->layer->spec->method == KERNELS_WINOGRAD_CONV ? 4 : 2, band = 0;
	bool any = false;
	for (int64_t y = 1; y <= j->height; y++) {
		int64_t first = (y - 1) * j->y.stride - j->y.before, end = first + j->y.stride + extent(j->y);
		if (y < j->height && r->outputs[y] && first >= 0 && end <= j->in_height && !memchr(r->inputs + first + 1, false, end - first - 1)) {
			band++;
			continue;
		}
		int64_t dropped = band < least ? band : 0;
		memset(r->outputs + y - dropped, false, dropped + 1);
		any = any || band >= least;
		band = 0;
	}
	return any;
}

bool kernels_find_repeats(job *j) {
	repeats *r = j->repeats;
	r->inputs[0] = false;
	for (int64_t y = 1; y < j->in_height; y++) {
		r->inputs[y] = inputs_equal(j, y, false);
	}
	r->outputs[0] = false;
	memset(r->outputs + 1, true, j->height);
	if (!follow_inputs(j)) {
		return false;
	}
	kernels_share(j, confirm_row, j->in_height + j->height, 0);
	return follow_inputs(j);
}

static void copy_row(const job *j, int64_t y, char *scratch) {
	const repeats *r = j->repeats;
	int64_t bytes = j->width * j->layer->spec->outputs * j->layer->element, computed = y;
	char *image = j->output + r->image * j->height * bytes;
	while (r->outputs[computed]) {
		computed--;
	}
	if (computed < y) {
		memcpy(image + y * bytes, image + computed * bytes, bytes);
	}
}

void kernels_copy_repeats(job *j) { kernels_share(j, copy_row, j->height, 0); }
