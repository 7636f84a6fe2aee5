// Most convolutions copy no input. They list the address of each pixel in each window,
// and the product reads the pixels where they lie. Concatenation, splitting and
// upsampling only change those addresses, and padding is the address of a pixel of zeros.

typedef uintptr_t addresses __attribute__((vector_size(VECTOR)));

enum { ADDRESSES = VECTOR / sizeof(uintptr_t) };

// list_room is the length of a list of so many addresses, which are written a vector at a time.
static int64_t list_room(int64_t count) { return count + ADDRESSES; }

INLINE void list_evenly(const char **list, const char *first, int64_t step, int64_t count) {
	addresses next;
	UNROLLED for (int i = 0; i < ADDRESSES; i++) {
		next[i] = i;
	}
	next = next * (uintptr_t)step + (uintptr_t)first;
	for (int64_t i = 0; i < count; i += ADDRESSES, next += ADDRESSES * (uintptr_t)step) {
		memcpy(list + i, &next, VECTOR);
	}
}

// reduce turns a row or column of the layer's input into one of a source's own.
INLINE int64_t reduce(const source *s, int64_t place) { return s->upsample == 1 ? place : quotient(place, s->upsample); }

// list_pixels lists count pixels of a source, which start at (y, x) and are a stride apart.
INLINE void list_pixels(const job *j, const source *s, const char **list, int64_t image, int64_t y, int64_t x, int64_t stride, int64_t count) {
	const char *padding = j->layer->padding;
	if (y < 0 || y >= j->in_height) {
		list_evenly(list, padding, 0, count);
		return;
	}
	const char *row = s->data + reduce(s, image * j->in_height + y) * s->row;
	if (s->upsample == 1) {
		list_evenly(list, row + x * s->pixel, stride * s->pixel, count);
	} else {
		for (int64_t i = 0; i < count; i++) {
			list[i] = row + reduce(s, MAX(x + i * stride, 0)) * s->pixel;
		}
	}
	for (int64_t i = 0; i < count && x + i * stride < 0; i++) {
		list[i] = padding;
	}
	for (int64_t i = count - 1; i >= 0 && x + i * stride >= j->in_width; i--) {
		list[i] = padding;
	}
}

// list_windows lists a product's pieces for count output pixels from first on, counted
// through the batch. The order is [window row][window column][source].
static void list_windows(const job *j, const product *p, int64_t *lengths, int64_t first, int64_t count) {
	const source *end = j->sources + j->layer->spec->source_count;
	int64_t row = quotient(first, j->width), x = first - row * j->width;
	for (int64_t done = 0, run; done < count; done += run, row++, x = 0) {
		int64_t image = quotient(row, j->height), piece = 0;
		int64_t top = (row - image * j->height) * j->y.stride - j->y.before, left = x * j->x.stride - j->x.before;
		run = MIN(count - done, j->width - x);
		for (int64_t ky = 0; ky < j->y.kernel; ky++) {
			for (int64_t kx = 0; kx < j->x.kernel; kx++) {
				for (const source *s = j->sources; s < end; s++, piece++) {
					const char **list = p->pieces + piece * p->piece_stride + done;
					list_pixels(j, s, list, image, top + ky * j->y.dilation, left + kx * j->x.dilation, j->x.stride, run);
					lengths[piece] = s->bytes;
				}
			}
		}
	}
	for (int64_t piece = 0; piece < p->piece_count && count < p->rows; piece++) {
		list_evenly(p->pieces + piece * p->piece_stride + count, j->layer->padding, 0, p->rows - count);
	}
}
