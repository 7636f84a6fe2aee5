// Every method, for the instruction set whose file includes this one.
//
// A convolution works on a block of output pixels at a time, in three steps that
// pass their results through scratch memory small enough to stay in the cache.
//
//  1. Find the inputs that each pixel needs, its patch: addresses.h lists where they
//     lie, or gather.h copies them.
//  2. Multiply the patches by the filters: multiply.h.
//  3. Add the bias, apply the activation, and store: finish.h.

#include "finish.h"
#include "gather.h"
#include "multiply.h"
#include "transforms.h"
#include "addresses.h"       // which needs multiply.h
#include "byte_transforms.h" // which needs transforms.h

#include "bilinear.h"
#include "direct.h"
#include "layout.h"
#include "planar.h"
#include "sliding.h"
#include "winograd.h"

#include "pack.h"

static void plan(job *j) {
	switch (j->layer->spec.method) {
	case KERNELS_DIRECT:
	case KERNELS_INT16:
		plan_direct(j);
		break;
	case KERNELS_PLANAR:
		plan_planar(j);
		break;
	case KERNELS_WINOGRAD:
		plan_winograd(j);
		break;
	case KERNELS_DEPTHWISE:
	case KERNELS_MAX_POOL:
	case KERNELS_AVERAGE_POOL:
		plan_sliding(j);
		break;
	case KERNELS_COPY:
		plan_copy(j);
		break;
	case KERNELS_BILINEAR:
		plan_bilinear(j);
		break;
	case KERNELS_SHUFFLE:
	case KERNELS_UNSHUFFLE:
		plan_shuffle(j);
		break;
	case KERNELS_CHANNELS_FIRST:
	case KERNELS_CHANNELS_LAST:
		plan_transpose(j);
		break;
	}
}

const instruction_set INSTRUCTION_SET = {LANES, pack, plan};
