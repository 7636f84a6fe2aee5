// Bilinear resizing. A block is a row of the output.

// A blend is the two input pixels around an output pixel along one axis, and the share of the second.
typedef struct {
	int64_t first, second;
	float share;
} blend;

// blend_at has ONNX Runtime's arithmetic, in floats, so that both round a place alike.
INLINE blend blend_at(kernels_coordinates coordinates, float factor, int64_t from, int64_t to, int64_t i) {
	float scale = factor > 0 ? factor : (float)to / from;
	float place = (i + 0.5f) / scale - 0.5f;
	if (coordinates == KERNELS_ASYMMETRIC) {
		place = i / scale;
	} else if (to == 1 && coordinates != KERNELS_HALF_PIXEL) {
		place = 0;
	} else if (coordinates == KERNELS_ALIGN_CORNERS) {
		place = (float)i * (from - 1) / (to - 1);
	}
	place = MAX(MIN(place, from - 1), 0);
	int64_t first = MIN((int64_t)place, from - 1);
	return (blend){first, MIN(first + 1, from - 1), place - first};
}

INLINE floats mix(floats first, floats second, float share) { return multiply_add(second, splat(share), first * (1 - share)); }

// bilinear_row blends two input rows into scratch memory, and then that row's columns.
static void bilinear_row(const job *j, int64_t block, char *scratch) {
	const kernels_spec *spec = j->layer->spec;
	const source *s = j->sources;
	int64_t row = j->first_row + block, image = quotient(row, j->height), channels = spec->outputs, padded = j->layer->padded;
	bool copies = j->height == j->in_height && j->width == j->in_width; // as ONNX Runtime does, whatever the factors
	float down = copies ? 1 : spec->alpha, across = copies ? 1 : spec->beta;
	blend y = blend_at(spec->coordinates, down, j->in_height, j->height, row - image * j->height);
	const char *top = s->data + image * j->in_height * s->row;
	float *blended = (float *)scratch;
	for (int64_t x = 0; x < j->in_width; x++) {
		const float *upper = (const float *)(top + y.first * s->row + x * s->pixel), *lower = (const float *)(top + y.second * s->row + x * s->pixel);
		for (int64_t c = 0; c < channels; c += LANES) {
			store(blended + x * padded + c, mix(load_lanes(upper + c, channels - c), load_lanes(lower + c, channels - c), y.share));
		}
	}
	float *to = (float *)j->output + row * j->width * channels;
	for (int64_t column = 0; column < j->width; column++, to += channels) {
		blend x = blend_at(spec->coordinates, across, j->in_width, j->width, column);
		for (int64_t c = 0; c < channels; c += LANES) {
			store_lanes(to + c, mix(load(blended + x.first * padded + c), load(blended + x.second * padded + c), x.share), channels - c);
		}
	}
}

static void plan_bilinear(job *j) {
	j->blocks = j->rows;
	j->scratch = j->in_width * j->layer->padded * sizeof(float);
	j->work = bilinear_row;
}
