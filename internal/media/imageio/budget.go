package imageio

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// DefaultBudget is bytes enough for 29 photos of 12 MP at once, or one of 250 MP.
const DefaultBudget = 1 << 30

// A Budget bounds the memory that several Decoders use together, and owns their
// pixel buffers, so that an idle Decoder keeps nothing large.
//
// Images are admitted in turn, and one larger than the whole Budget is admitted
// alone. A Decoder holds nothing while it waits, so none waits for ever as long
// as each caller releases its image before it waits for another Decoder.
type Budget struct {
	size int64
	free *semaphore.Weighted
	// largeFileSlot lets one large file at a time be in memory before its header has
	// told what to charge for it.
	largeFileSlot *semaphore.Weighted

	mu    sync.Mutex
	inUse int64    // bytes of all reservations, by capacity
	spare [][]byte // returned buffers, by rising capacity
}

// NewBudget returns a Budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	return &Budget{size: bytes, free: semaphore.NewWeighted(bytes), largeFileSlot: semaphore.NewWeighted(1)}
}

// A reservation is one image's share of a Budget.
type reservation struct {
	pix     []byte
	scratch int64 // bytes that the borrower allocates for itself
	charged int64
}

// reserve waits until a buffer of n bytes, and scratch bytes more, are to be had.
func (b *Budget) reserve(ctx context.Context, n int, scratch int64) (reservation, error) {
	l := reservation{scratch: scratch, charged: min(int64(n)+scratch, b.size)}
	if err := b.free.Acquire(ctx, l.charged); err != nil {
		return reservation{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.spare) > 0 {
		// Take the best fit or, if all are too small, let a new one replace the largest.
		i, _ := slices.BinarySearchFunc(b.spare[:len(b.spare)-1], n, byCapacity)
		buffer := b.spare[i]
		b.spare = slices.Delete(b.spare, i, i+1)
		slack := min(int64(cap(buffer))+scratch, b.size) - l.charged
		if cap(buffer) == n || cap(buffer) > n && b.free.TryAcquire(slack) {
			l.pix, l.charged = buffer[:n], l.charged+slack
		}
	}
	b.inUse += int64(max(n, cap(l.pix))) + scratch
	b.trim()
	if l.pix == nil {
		collect(int64(n))
		l.pix = make([]byte, n)
	}
	return l, nil
}

// trim drops the spare buffers for which the reservations leave no room.
func (b *Budget) trim() {
	total := b.inUse
	for i, buffer := range b.spare {
		total += int64(cap(buffer))
		if total > b.size {
			b.spare = slices.Delete(b.spare, i, len(b.spare))
			return
		}
	}
}

func (b *Budget) release(l reservation) {
	collect(l.scratch)
	b.mu.Lock()
	i, _ := slices.BinarySearchFunc(b.spare, cap(l.pix), byCapacity)
	b.spare = slices.Insert(b.spare, i, l.pix)
	b.inUse -= int64(cap(l.pix)) + l.scratch
	b.mu.Unlock()
	b.free.Release(l.charged)
}

func byCapacity(buffer []byte, n int) int { return cmp.Compare(cap(buffer), n) }

// collect frees garbage at once where so many bytes change hands that Go's own
// pace, which lets the heap double first, would make a mockery of the Budget.
func collect(bytes int64) {
	if bytes > 128<<20 {
		debug.FreeOSMemory()
	}
}
