package serve

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

// A budget limits the bytes of all uploads, and of the pictures that are being sent back.
//
// A form may bring its token after its file, so a body has to be held before it is
// known who sent it. When there is no room, such bodies give way, the oldest first.
// Uploads that stall without a token therefore keep nobody out.
type budget struct {
	mu        sync.Mutex
	free      int64
	anonymous []*account // those that hold bytes and have shown no token, the oldest first
}

// An account is one request's part of a budget. Only the budget changes it.
type account struct {
	writer  http.ResponseWriter
	bytes   int64
	evicted bool
}

// take charges n bytes to an account, and says whether there was room for them.
func (b *budget) take(a *account, n int64, authorised bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !authorised && a.bytes == 0 && n > 0 && !a.evicted {
		b.anonymous = append(b.anonymous, a)
	}
	for b.free < n && len(b.anonymous) > 0 && !a.evicted {
		b.evictOldest()
	}
	if b.free < n || a.evicted {
		return false
	}
	b.free -= n
	a.bytes += n
	return true
}

func (b *budget) evictOldest() {
	oldest := b.anonymous[0]
	b.anonymous = slices.Delete(b.anonymous, 0, 1)
	b.free += oldest.bytes
	oldest.bytes = 0
	oldest.evicted = true
	// This wakes its request, which then drops the bytes. An error means that the client has gone.
	_ = http.NewResponseController(oldest.writer).SetReadDeadline(time.Now())
}

// protect keeps an account from being evicted, and says whether that came in time.
func (b *budget) protect(a *account) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(a)
	return !a.evicted
}

// release gives back all the bytes of an account.
func (b *budget) release(a *account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(a)
	b.free += a.bytes
	a.bytes = 0
}

func (b *budget) forget(a *account) {
	b.anonymous = slices.DeleteFunc(b.anonymous, func(other *account) bool { return other == a })
}
