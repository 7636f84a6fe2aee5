// What the portable code shares with the code for each instruction set.

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

#ifdef __x86_64__
#define KERNELS_X86 1
#endif

// GCC for Windows spills vectors with instructions that need an aligned stack, but does not
// align it (its bug 54412). These macros make the assembler write the unaligned ones. It
// has a flag for that, -muse-unaligned-vector-move, which cgo does not allow.
#if defined(KERNELS_X86) && defined(_WIN32) && !defined(__clang__)
#define ASSEMBLE_AS(aligned, unaligned) __asm__(".macro " #aligned " operands:vararg\n" #unaligned " \\operands\n.endm")
ASSEMBLE_AS(vmovaps, vmovups);
ASSEMBLE_AS(vmovapd, vmovupd);
ASSEMBLE_AS(vmovdqa, vmovdqu);
ASSEMBLE_AS(vmovdqa32, vmovdqu32);
ASSEMBLE_AS(vmovdqa64, vmovdqu64);
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { CACHE_LINE = 64, PLANAR_STRIDE = 2, WINOGRAD_POINTS = 36, TABLE_SIZE = 256 };
enum { GROUP_WORDS = 8, GROUP_VALUES = 4 * GROUP_WORDS }; // of a grouped product
enum { CHUNK_VALUES = 128 };                              // of a chunked one

static inline int64_t divide_up(int64_t n, int64_t by) { return (n + by - 1) / by; }
static inline int64_t round_up(int64_t n, int64_t to) { return divide_up(n, to) * to; }

// quotient divides numbers that are not negative. Many processors are several times
// quicker at that in 32 bits.
static inline int64_t quotient(int64_t n, int64_t by) { return (n | by) >> 32 ? n / by : (uint32_t)n / (uint32_t)by; }

// extent is how many pixels a window spans.
static inline int64_t extent(kernels_axis axis) { return (axis.kernel - 1) * axis.dilation + 1; }

// take_room divides a block of memory. It returns where a part of so many bytes starts, and moves the end past it.
static inline int64_t take_room(int64_t *end, int64_t bytes) {
	int64_t start = *end;
	*end += round_up(bytes, CACHE_LINE);
	return start;
}

typedef struct job job;
typedef struct layer layer;

// The entry points of one instruction set.
typedef struct {
	int64_t lanes; // floats in a vector
	// pack fills in a layer's packed constants, and says whether it had the memory.
	bool (*pack)(const layer *, const kernels_constants *);
	// plan fills in a job's blocks, scratch and work.
	void (*plan)(job *);
} instruction_set;

extern const instruction_set kernels_avx2, kernels_avx512;

// A layer is all that follows from a spec.
struct layer {
	const kernels_spec *spec;
	const instruction_set *set;
	bool vnni;
	bool paired; // int16 is multiplied in the way that multiply.h describes under that name
	bool chunked; // the same
	bool grouped; // int8 is multiplied in the way that multiply.h describes under that name
	bool bytes;  // the tensors hold uint8, and not floats
	bool rounds; // the tensors hold floats, which are rounded to integers for the product

	int64_t element;  // bytes in one value of a tensor
	int64_t inputs;   // channels, over all sources
	int64_t values;   // the same with the zeros that fill up a pixel's words, where the layer rounds
	int64_t padded;   // output channels, rounded up to whole vectors
	int64_t matrices; // of filters: one, or one for each of Winograd's points
	int64_t words;    // 32-bit words in one packed filter of one matrix

	// The packed constants are one block of memory, which ends with the weights.
	float *bias;    // [padded]; the bits of int32s for bytes
	float *scales;  // [matrices][padded], from integer sums to outputs
	float *terms;   // [matrices][padded]; see product in multiply.h
	float *gains;   // [values], by which each input channel is multiplied before it is rounded
	float *slopes;  // [padded], of a leaky ReLU
	uint8_t *table; // [TABLE_SIZE]
	char *padding;  // one input pixel of zeros, or of the byte that stands for zero
	float *weights; // [matrices][words][padded], in panels
};

// kernels_set_up fills in a layer, and returns the size of its packed constants. They may be NULL.
int64_t kernels_set_up(layer *, const kernels_spec *, const void *packed);

// A source as it lies in memory for one run.
typedef struct {
	const char *data, *end; // the first channel of the range, and the end of the tensor
	int64_t bytes;          // of the range, in one pixel
	int64_t pixel, row;     // bytes from one to the next
	int64_t upsample;
	int64_t planes; // 1, or the channels of a source that is [N, C, H, W]
} source;

// Repeats says which rows of one image are equal to the row above them. A lower map has
// lost its bands to the windows, and a higher one is not searched.
enum { LEAST_SEARCHED_ROWS = 32, MOST_SEARCHED_ROWS = 4096 };
typedef struct {
	int64_t image;
	bool inputs[MOST_SEARCHED_ROWS], outputs[MOST_SEARCHED_ROWS + 1];
} repeats;

typedef void block_work(const job *, int64_t block, char *scratch);

// A job is one run of a layer, over some rows of its output. Rows are counted
// through the whole batch. It is cut into blocks, which threads take in turn.
struct job {
	const layer *layer;
	const kernels_host *host;
	source sources[KERNELS_MAX_SOURCES], residual;
	char *output;
	int64_t batch, in_height, in_width, height, width;
	kernels_axis y, x; // with the padding worked out
	int64_t first_row, rows;
	repeats *repeats;
	kernels_attention attention;

	int64_t blocks, block_size; // the size is in the method's own unit
	int64_t shares;             // blocks that have the same pixels, and a share of their channels each
	int64_t scratch;            // bytes that each thread needs
	block_work *work;
	atomic_int_fast64_t next_block, done_blocks;
};

// kernels_describe fills in all of a job that follows from the inputs, and the shape of its output.
const char *kernels_describe(job *, const layer *, const kernels_tensor *inputs, kernels_tensor *output);

// kernels_share has the host's threads work on each block. It fails only for want of scratch memory.
bool kernels_share(job *, block_work *, int64_t blocks, int64_t scratch);

// kernels_find_repeats fills in the job's repeats for their image, and says whether any
// output row repeats. kernels_copy_repeats writes those rows once the others are there.
bool kernels_find_repeats(job *);
void kernels_copy_repeats(job *);

// kernels_on_amd says whether the processor is one of AMD's.
bool kernels_on_amd(void);

// is_pointwise says whether each output pixel of a layer is computed from one input pixel.
static inline bool is_pointwise(const kernels_spec *spec) { return spec->y.kernel == 1 && spec->x.kernel == 1; }
