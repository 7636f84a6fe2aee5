package imageio

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/ffmpeg"
)

// An animated AVIF is a small MP4. Its frames depend on each other, so ffmpeg turns them
// all into an animated PNG, which is held in memory.
const maxConvertedAVIF = 1 << 30 // bytes

// avifTracks describes an animation.
type avifTracks struct {
	colour, alpha int // the places of these tracks among all, or -1
	frames        int
	lastDuration  time.Duration // which ffmpeg does not pass on
}

func readAVIFTracks(data []byte) avifTracks {
	tracks := avifTracks{colour: -1, alpha: -1}
	place := 0
	for kind, track := range boxes(findBox(data, "moov")) {
		if kind != "trak" {
			continue
		}
		switch isAuxiliary := findBox(findBox(track, "tref"), "auxl") != nil; {
		case isAuxiliary && tracks.alpha < 0:
			tracks.alpha = place
		case !isAuxiliary && tracks.colour < 0:
			tracks.colour = place
			tracks.readTimes(findBox(track, "mdia"))
		}
		place++
	}
	return tracks
}

// readTimes reads a table of runs, each of some frames with one duration.
func (t *avifTracks) readTimes(media []byte) {
	header := fields(findBox(media, "mdhd"))
	version := header.take(1)
	header.take(3 + 8<<min(version, 1)) // the flags, and two dates
	perSecond := max(header.take(4), 1)
	runs := fields(findBox(findBox(findBox(media, "minf"), "stbl"), "stts"))
	for runs.take(8); len(runs) > 0; {
		t.frames += runs.take(4)
		t.lastDuration = time.Duration(runs.take(4)) * time.Second / time.Duration(perSecond)
	}
}

func isAnimatedAVIF(file io.ReaderAt) bool {
	start := make([]byte, sniffLen)
	_, _ = file.ReadAt(start, 0) // a failure comes again when it is decoded
	if !head(start).hasBrand("avis") {
		return false
	}
	data, _ := io.ReadAll(io.NewSectionReader(file, 0, MaxFileSize))
	return readAVIFTracks(data).frames != 1
}

// animateAVIF takes the size, the turn and the metadata from the still picture that the file also holds.
func animateAVIF(ctx context.Context, data []byte, maxPixels int) (*Animation, error) {
	item, err := readHEIF(data)
	if err != nil {
		return nil, err
	}
	if err := CheckSize(item.coded, maxPixels); err != nil {
		return nil, err
	}
	tracks := readAVIFTracks(data)
	if tracks.colour < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	filters := fmt.Sprintf("[0:%d]format=rgba", tracks.colour)
	if tracks.alpha >= 0 {
		filters += fmt.Sprintf("[colour];[colour][0:%d]alphamerge", tracks.alpha)
	}
	filters += fmt.Sprintf(",crop=%d:%d:%d:%d", item.shown.Dx(), item.shown.Dy(), item.shown.Min.X, item.shown.Min.Y)
	converted, err := convertByFFmpeg(ctx, onlyTracks(data), item.coded, []string{"-ignore_editlist", "1"}, "mov", func(p ffmpeg.Program) []string {
		output := fmt.Sprintf("-enc_time_base:v 1/1000 -c:v apng -compression_level 1 -pred up -plays 0 -fs %d -f apng pipe:1", maxConvertedAVIF)
		return append(append(p.EveryFrame(), "-filter_complex", "sws_flags="+exactScaling+";"+filters), strings.Fields(output)...)
	})
	if err != nil {
		return nil, err
	}
	if len(converted) >= maxConvertedAVIF {
		err := fmt.Errorf("the animation is %w of 1 GiB of frames", ErrTooLarge)
		return nil, hint.With(err, "convert it first, as with 'ffmpeg -i IN.avif OUT.mp4'")
	}
	a := splitPNG(converted)
	a.header = heifMetaOf(data).header(data)
	a.header.turn = item.turn
	if len(a.layers) < max(tracks.frames, 1) {
		a.damage = io.ErrUnexpectedEOF
	} else {
		a.layers[len(a.layers)-1].duration = tracks.lastDuration
	}
	return a, nil
}

// onlyTracks returns a copy of a file without its still picture, which only some versions
// of ffmpeg count among the streams.
func onlyTracks(data []byte) []byte {
	data = bytes.Clone(data)
	copy(findBox(data, "ftyp"), "isom")
	at := cap(data) - cap(findBox(data, "meta"))
	copy(data[at-len("meta"):], "free")
	return data
}
