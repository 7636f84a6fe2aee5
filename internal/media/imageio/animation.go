package imageio

import (
	"context"
	"errors"
	"image"
	"io"
	"time"
)

// An Animation reads the frames of a GIF, WebP, PNG or AVIF file, as a browser shows them.
// Only one frame is decoded at a time.
type Animation struct {
	Plays int // how often it is shown; 0 means for ever

	format format
	size   image.Point
	header header
	layers []layer
	damage error // what follows the last layer, if that is not the proper end

	next    int
	time    time.Duration
	decoder Decoder
	canvas  *Image
	covered *Image // what the last layer was drawn over, if that is to come back
}

// A layer is the part of the picture that one frame changes.
type layer struct {
	area     image.Rectangle
	duration time.Duration
	blends   bool // it is laid over what is there, and does not replace it
	disposal disposal
	file     func() []byte // returns a file with only this layer's pixels
	control  []byte        // of a GIF, the extension that describes it
}

// disposal is what becomes of a layer's area before the next frame. The values are PNG's.
type disposal int

const (
	clearArea   disposal = 1
	restoreArea disposal = 2
)

// shownFor follows browsers, which show a frame that has next to no duration for 0.1 s.
func (l *layer) shownFor() time.Duration {
	if l.duration <= 10*time.Millisecond {
		return 100 * time.Millisecond
	}
	return l.duration
}

// hasSeveralFrames counts the frames of a file. A second one that is damaged counts too.
func hasSeveralFrames(split func([]byte) *Animation, file io.ReaderAt) bool {
	data, _ := io.ReadAll(io.NewSectionReader(file, 0, MaxFileSize)) // a failure comes again when it is decoded
	a := split(data)
	return len(a.layers) > 1 || len(a.layers) == 1 && a.damage != nil
}

// An animator opens the animations of one format.
type animator func(ctx context.Context, data []byte, maxPixels int) (*Animation, error)

// splitting returns the animator of a format whose frames can be decoded one by one.
func splitting(split func([]byte) *Animation) animator {
	return func(_ context.Context, data []byte, _ int) (*Animation, error) { return split(data), nil }
}

// Animation opens a file that is [Animated]. maxPixels is as in [Decoder].
func (f File) Animation(ctx context.Context, maxPixels int) (*Animation, error) {
	data, err := f.read()
	if err != nil {
		return nil, err
	}
	format, err := sniff(data)
	if err != nil {
		return nil, err
	}
	if format.animate == nil {
		return nil, errors.New("it is not an animation")
	}
	a, err := format.animate(ctx, data, maxPixels)
	if err != nil {
		return nil, format.explain(ctx, err)
	}
	a.format = format
	a.decoder = Decoder{MaxPixels: maxPixels, keepsAlpha: true}
	return a, CheckSize(a.size, maxPixels)
}

// Format returns a name such as "GIF".
func (a *Animation) Format() string { return a.format.name }

// Frames returns the number of frames.
func (a *Animation) Frames() int { return len(a.layers) }

// LastDuration returns how long the last frame is shown.
func (a *Animation) LastDuration() time.Duration {
	if len(a.layers) == 0 {
		return 0
	}
	return a.layers[len(a.layers)-1].shownFor()
}

// Next puts the next frame into dst, whose memory it reuses, and returns its time. The
// frame has not been laid on a background: see [Background.Apply]. After the last
// frame Next returns io.EOF or, if the file is damaged, an error that says so.
func (a *Animation) Next(ctx context.Context, dst *Image) (time.Duration, error) {
	if a.next == len(a.layers) && a.damage != nil {
		return 0, a.format.explain(ctx, a.damage)
	}
	if a.next == len(a.layers) {
		return 0, io.EOF
	}
	l := &a.layers[a.next]
	pixels, err := a.decoder.Decode(ctx, l.file())
	if err != nil {
		return 0, err
	}
	a.dispose()
	under := a.canvas.Crop(l.area)
	if l.disposal == restoreArea {
		a.covered = under.Clone()
	}
	if l.area.Min.In(a.canvas.Bounds()) && pixels.Size() == l.area.Size() {
		paste(under, pixels, l.blends)
	} else if !l.area.Empty() {
		return 0, a.format.explain(ctx, errors.New("a frame does not lie where its header says"))
	}

	size := a.header.turn.size(a.size)
	dst.Reset(size.X, size.Y)
	a.header.turn.place(dst, a.canvas, 0, nil)
	dst.Alpha = a.header.turn.band(cloneGrey(a.canvas.Alpha))
	dst.Metadata = a.header.Metadata
	shownAt := a.time
	a.time += l.shownFor()
	a.next++
	return shownAt, nil
}

// dispose prepares the canvas for the next layer.
func (a *Animation) dispose() {
	if a.next == 0 {
		a.canvas = transparent(a.size)
		return
	}
	last := &a.layers[a.next-1]
	area := a.canvas.Crop(last.area)
	switch last.disposal {
	case clearArea:
		paste(area, transparent(area.Size()), false)
	case restoreArea:
		paste(area, a.covered, false)
	}
}

func transparent(size image.Point) *Image {
	m := New(size.X, size.Y)
	m.Alpha = image.NewGray(m.Bounds())
	return m
}

// paste copies src to dst, which has an alpha, or lays it over dst. Neither is on a background.
func paste(dst, src *Image, blend bool) {
	for y := range dst.Height {
		under, over, underAlpha := dst.Row(y), src.Row(y), dst.AlphaRow(y)
		if src.Alpha == nil {
			copy(under, over)
			for x := range underAlpha {
				underAlpha[x] = 255
			}
			continue
		}
		for x, alpha := range src.AlphaRow(y)[:dst.Width] {
			switch {
			case alpha == 255 || !blend:
				copy(under[3*x:3*x+3], over[3*x:])
				underAlpha[x] = alpha
			case alpha > 0:
				top, bottom := 255*int(alpha), int(underAlpha[x])*int(255-alpha)
				total := top + bottom
				for i := 3 * x; i < 3*x+3; i++ {
					under[i] = uint8((int(over[i])*top + int(under[i])*bottom + total/2) / total)
				}
				underAlpha[x] = uint8((total + 127) / 255)
			}
		}
	}
}
