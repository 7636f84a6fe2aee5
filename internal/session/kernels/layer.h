// What the portable code in layer.c shares with the code for each instruction set.

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "kernels.h"

// GCC for Windows does not align the stack for the vectors that it spills.
#if defined(__x86_64__) && !defined(_WIN32)
#define KERNELS_X86 1
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { CACHE_LINE = 64, PLANAR_STRIDE = 2, WINOGRAD_POINTS = 36 };

static inline int64_t divide_up(int64_t n, int64_t by) { return (n + by - 1) / by; }
static inline int64_t round_up(int64_t n, int64_t to) { return divide_up(n, to) * to; }

// quotient divides numbers that are not negative. Many processors are several times
// quicker at that in 32 bits.
static inline int64_t quotient(int64_t n, int64_t by) { return (n | by) >> 32 ? n / by : (uint32_t)n / (uint32_t)by; }

// extent is how many pixels a window spans.
static inline int64_t extent(kernels_axis axis) { return (axis.kernel - 1) * axis.dilation + 1; }

typedef struct job job;

// The entry points of one instruction set.
typedef struct {
	int64_t lanes; // floats in a vector
	// pack puts one vector of output channels into the layer's own order.
	void (*pack)(kernels_layer *, const kernels_constants *, int64_t vector);
	// plan fills in a job's blocks, scratch and work.
	void (*plan)(job *);
} instruction_set;

extern const instruction_set kernels_avx2, kernels_avx512;

struct kernels_layer {
	kernels_spec spec;
	const kernels_host *host;
	const instruction_set *set;
	bool vnni;

	int64_t element; // bytes in one value of a tensor
	int64_t inputs;  // channels, over all sources
	int64_t padded;  // output channels, rounded up to whole vectors
	int64_t words;   // 32-bit words in one packed filter

	// The packed constants are one block of memory, which starts with the weights.
	float *weights;
	float *bias;    // [padded]; the bits of int32s if quantised
	float *scales;  // [padded], from integer sums to outputs
	uint8_t *table; // [256]
	char *padding;  // one input pixel of zeros, or of the byte that stands for zero

	pthread_mutex_t packing;
	atomic_bool has_run, packed;
};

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
	const kernels_layer *layer;
	source sources[KERNELS_MAX_SOURCES], residual;
	char *output;
	int64_t batch, in_height, in_width, height, width;
	kernels_axis y, x; // with the padding worked out
	int64_t first_row, rows;
	repeats *repeats;

	int64_t blocks, block_size; // the size is in the method's own unit
	int64_t scratch;            // bytes that each thread needs
	block_work *work;
	atomic_int_fast64_t next_block, done_blocks;
};

// kernels_share has the host's threads work on each block. It fails only for want of scratch memory.
bool kernels_share(job *, block_work *, int64_t blocks, int64_t scratch, void *context);

// kernels_find_repeats fills in the job's repeats for their image, and says whether any
// output row repeats. kernels_copy_repeats writes those rows once the others are there.
bool kernels_find_repeats(job *, void *context);
void kernels_copy_repeats(job *, void *context);
