package predict

import (
	"context"
	"sync"
)

// maxBacklog is how many bytes of finished records may wait for the writer.
const maxBacklog = 64 << 20

// backlog holds the workers back while the writer is behind. A worker waits before
// it takes a job and never after, so the record that the writer needs next is
// always being worked on.
type backlog struct {
	mu    sync.Mutex
	bytes int64
	room  chan struct{} // is closed while bytes is within the limit
}

func newBacklog() *backlog {
	b := &backlog{room: make(chan struct{})}
	close(b.room)
	return b
}

// add counts a finished record, or with a negative size a written one.
func (b *backlog) add(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wasFull := b.bytes > maxBacklog
	b.bytes += bytes
	isFull := b.bytes > maxBacklog
	if isFull && !wasFull {
		b.room = make(chan struct{})
	} else if wasFull && !isFull {
		close(b.room)
	}
}

func (b *backlog) waitForRoom(ctx context.Context) {
	b.mu.Lock()
	room := b.room
	b.mu.Unlock()
	receive(ctx, room)
}
