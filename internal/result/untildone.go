package result

import (
	"context"
	"iter"
)

// UntilDone passes records on, and ends as soon as ctx does, even while it waits
// for one. A read of a pipe cannot be cancelled, so that read is left behind.
func UntilDone(ctx context.Context, records iter.Seq2[*Record, error]) iter.Seq2[*Record, error] {
	type item struct {
		rec *Record
		err error
	}
	return func(yield func(*Record, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		items := make(chan item, 16)
		go func() {
			defer close(items)
			for rec, err := range records {
				select {
				case items <- item{rec, err}:
				case <-ctx.Done():
					return
				}
			}
		}()
		for {
			select {
			case next, ok := <-items:
				if !ok || !yield(next.rec, next.err) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}
