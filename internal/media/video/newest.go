package video

import (
	"fmt"
	"time"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// dropReport is the least time between two notes about dropped frames.
const dropReport = time.Minute

// newest reads a feed as fast as it comes, and holds only its last frame. Three
// pictures take turns, so none is copied: one is being filled, one waits, and one
// is the caller's.
type newest struct {
	feed    *feed
	waiting chan shot           // holds at most one, and is closed after the feed's end
	spare   chan *imageio.Image // pictures that Next has given back
	ended   error               // may be read once waiting is closed
	last    shot                // the one that Next returned
}

// A shot is a frame with its pixels.
type shot struct {
	result.Frame
	picture    *imageio.Image
	connection int
	original   *Original
}

func keepNewest(f *feed) *newest {
	n := &newest{feed: f, waiting: make(chan shot, 1), spare: make(chan *imageio.Image, 2)}
	for range cap(n.spare) {
		n.spare <- &imageio.Image{}
	}
	go n.read()
	return n
}

func (n *newest) read() {
	defer close(n.waiting)
	defer n.feed.Close()
	noted := time.Now()
	for {
		picture := <-n.spare
		frame, err := n.feed.Next(picture)
		if err != nil {
			n.ended = err
			return
		}
		received := n.feed.received.Add(1)
		select {
		case stale := <-n.waiting:
			n.spare <- stale.picture
			dropped := n.feed.dropped.Add(1)
			if time.Since(noted) >= dropReport {
				noted = time.Now()
				n.feed.Note(fmt.Sprintf("dropped %d of %d frames so far, to keep up with the stream", dropped, received))
			}
		default:
		}
		n.waiting <- shot{frame, picture, n.feed.connection, n.feed.Original()}
	}
}

func (n *newest) Next(dst *imageio.Image) (result.Frame, error) {
	s, ok := <-n.waiting
	if !ok {
		return result.Frame{}, n.ended
	}
	*dst, *s.picture = *s.picture, *dst
	n.spare <- s.picture
	n.last = s
	return s.Frame, nil
}

func (n *newest) Connection() int     { return n.last.connection }
func (n *newest) Original() *Original { return n.last.original }
func (n *newest) IsStill() bool       { return false }

// Close returns once ffmpeg has gone.
func (n *newest) Close() {
	n.feed.stop()
	for s := range n.waiting {
		n.spare <- s.picture
	}
}
