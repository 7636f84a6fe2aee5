package predict

import (
	"context"
	"image"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"ortrun/internal/result/geom"
	"ortrun/internal/session"
)

const (
	// linger is how long a batch that is not full waits for an image that nobody
	// has announced. A program that sends one path at a time must get its answer.
	linger = 2 * time.Millisecond
	// maxWait is how long it waits for announced images. They may need memory
	// that the images in the batch hold.
	maxWait = 500 * time.Millisecond
)

// The predictors of one process share its cores: a run on the CPU holds as many
// as it keeps busy.
var (
	coreCount = runtime.GOMAXPROCS(0)
	cores     = semaphore.NewWeighted(int64(coreCount))
)

// batcher gathers the images of all callers into batches, and decides when each
// batch runs. A batch holds inputs of one size, so that an image gets the same
// answer whatever runs beside it. With a batch size of 1, nothing ever waits for
// company, and it is only a pool of memory.
type batcher struct {
	p     *Predictor
	onCPU bool

	places chan struct{}       // bounds the images in batches, and so the memory
	device *semaphore.Weighted // bounds the runs in progress
	weight int64               // how much of device one run holds

	announced atomic.Int64 // images that are being read, and will soon join
	activity  atomic.Int64 // grows with each announcement and each image that joins

	mu    sync.Mutex
	open  map[image.Point]*batch // by input size, the batch that has room
	spare []*batch
	usage Usage
}

// Usage counts a predictor's runs.
type Usage struct {
	Runs, Images int
	shapes       map[runShape]bool
	Shapes       int // how many different input shapes the runs had
}

func newBatcher(p *Predictor, device session.Device) *batcher {
	opts := &p.opts
	b := &batcher{p: p, onCPU: device.IsCPU(), open: map[image.Point]*batch{}}
	b.usage.shapes = map[runShape]bool{}
	if b.onCPU {
		b.device = cores
		b.weight = int64(max(min(opts.Session.Threads, coreCount/opts.Workers), 1))
		b.places = make(chan struct{}, opts.Workers*opts.Batch)
	} else {
		b.device = semaphore.NewWeighted(deviceRuns)
		b.weight = 1
		// The workers fill the next batches while the device has the last ones.
		b.places = make(chan struct{}, deviceRuns*opts.Batch+max(opts.Workers, opts.Batch))
	}
	return b
}

// forOther returns a batcher for a predictor that shares this one's session, and so its limits.
func (b *batcher) forOther(p *Predictor) *batcher {
	return &batcher{
		p: p, onCPU: b.onCPU, places: b.places, device: b.device, weight: b.weight,
		open: map[image.Point]*batch{}, usage: Usage{shapes: map[runShape]bool{}},
	}
}

// Usage returns the counts so far.
func (p *Predictor) Usage() Usage {
	p.batcher.mu.Lock()
	defer p.batcher.mu.Unlock()
	return p.batcher.usage
}

// warm has the system provide a batch's pages while the session opens.
func (b *batcher) warm() {
	spare := newBatch(b.p)
	spare.touch()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spare = append(b.spare, spare)
}

// announce says that an image is on its way, so that a batch with room waits for
// it. Call the result once the image has joined, or will not come.
func (b *batcher) announce() (arrived func()) {
	b.announced.Add(1)
	b.activity.Add(1)
	return sync.OnceFunc(func() { b.announced.Add(-1) })
}

// join returns a slot in a batch for inputs of the transform's size. The caller
// fills it, runs it, and must leave it.
func (b *batcher) join(ctx context.Context, transform geom.Transform, trace *trace) (*slot, error) {
	size := transform.Input
	if trace.joined != nil {
		trace.joined()
	}
	b.activity.Add(1)
	select {
	case b.places <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	batch := b.open[size]
	if batch == nil {
		batch = b.takeSpare()
		if err := batch.reset(size); err != nil {
			<-b.places
			return nil, err
		}
		b.open[size] = batch
	}
	s := batch.add(ctx, transform, trace)
	if batch.images == b.p.opts.Batch {
		delete(b.open, size)
		close(batch.full)
	}
	return s, nil
}

// takeSpare returns the batch that was used last, as its memory is the likeliest
// to be in the processor's cache.
func (b *batcher) takeSpare() *batch {
	last := len(b.spare) - 1
	if last < 0 {
		return newBatch(b.p)
	}
	spare := b.spare[last]
	b.spare = b.spare[:last]
	return spare
}

// dispatch runs a batch once it is full, or once no more images seem to be coming.
// The batch takes more images for as long as the device is busy.
func (b *batcher) dispatch(batch *batch) {
	defer close(batch.done)
	b.awaitCompany(batch)
	batch.err = b.device.Acquire(batch.ctx, b.weight)
	b.seal(batch)
	if batch.err != nil {
		return
	}
	defer b.device.Release(b.weight)
	batch.filling.Wait()
	batch.err = batch.run()
}

func (b *batcher) awaitCompany(batch *batch) {
	if b.p.opts.Batch == 1 {
		return
	}
	ticker := time.NewTicker(linger)
	defer ticker.Stop()
	lastJoin, joined := time.Now(), 0
	for {
		before := b.activity.Load()
		select {
		case <-batch.full:
			return
		case <-batch.ctx.Done():
			return
		case <-ticker.C:
		}
		b.mu.Lock()
		if batch.images > joined {
			lastJoin, joined = time.Now(), batch.images
		}
		b.mu.Unlock()
		noneCanJoin := b.announced.Load() == 0 || len(b.places) == cap(b.places)
		idle := noneCanJoin && b.activity.Load() == before
		if idle || time.Since(lastJoin) > maxWait {
			return
		}
	}
}

// seal closes a batch to further images, and counts its run.
func (b *batcher) seal(batch *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closeBatch(batch)
	b.usage.Runs++
	b.usage.Images += batch.images
	if len(b.usage.shapes) < maxShapes {
		b.usage.shapes[batch.shape()] = true
		b.usage.Shapes = len(b.usage.shapes)
	}
}

func (b *batcher) closeBatch(batch *batch) {
	if b.open[batch.size] == batch {
		delete(b.open, batch.size)
	}
}

// abandon is called for each image whose caller has given up. The run is
// cancelled when nobody waits for it.
func (b *batcher) abandon(batch *batch, round *round) {
	b.mu.Lock()
	defer b.mu.Unlock()
	round.abandoned++
	if batch.round == round && round.abandoned == round.images {
		b.closeBatch(batch)
		round.cancel()
	}
}

// release frees one image's place, and keeps the batch for reuse after its last.
func (b *batcher) release(batch *batch) {
	b.mu.Lock()
	batch.left++
	if batch.left == batch.images {
		batch.cancel()
		b.spare = append(b.spare, batch)
	}
	b.mu.Unlock()
	<-b.places
}
