package video

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/media/ffmpeg"
)

// The sound is added in a second step, once the frames are encoded. A track that ffmpeg
// cannot decode then costs only that track.

// hasSound says whether the copy is to get its original's sound.
func (w *Writer) hasSound() bool { return len(w.Original.sound) > 0 && w.Original.path != "" }

// encodeWithSound is [Writer.encode] with the second step.
func (w *Writer) encodeWithSound(ctx context.Context, file string, first firstFrame) error {
	silent := strings.TrimSuffix(file, Ext) + ".silent" // a name that atomicfile removes after a kill
	if err := os.WriteFile(silent, nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(silent)
	if err := w.encode(ctx, silent, first); err != nil {
		return err
	}
	add := func(tracks []soundTrack) error { return w.addSound(ctx, file, silent, first.time, tracks) }
	if add(w.Original.sound) == nil {
		return nil
	}
	var good []soundTrack
	for i, track := range w.Original.sound {
		if add([]soundTrack{track}) == nil {
			good = append(good, track)
		} else {
			w.lost = append(w.lost, fmt.Sprintf("sound track %d, which ffmpeg cannot decode", i+1))
		}
	}
	return add(good)
}

// addSound joins the frames in silent, the first of which has this time, and some tracks.
func (w *Writer) addSound(ctx context.Context, file, silent string, time float64, tracks []soundTrack) error {
	// ffmpeg starts each input at 0, but the picture may have started after the sound.
	offset := []string{"-itsoffset", fmt.Sprintf("%.6f", time)}
	streams := []string{"-map", "0:v", "-c:v", "copy"}
	for i, track := range tracks {
		codec := "aac" // MP4 cannot hold the sound of every camera as it is
		if track.codec == codec {
			codec = "copy"
		}
		streams = append(streams, "-map", fmt.Sprint("1:", track.index), fmt.Sprint("-c:a:", i), codec)
		if track.language != "" {
			streams = append(streams, fmt.Sprint("-metadata:s:a:", i), "language="+track.language)
		}
	}
	inputs := slices.Concat(offset, ffmpeg.Input(silent, "mov"), ffmpeg.Input(w.Original.path, containers))
	cmd := w.program.Command(ctx, inputs, streams, w.metadata(), []string{"-f", "mp4", "-y", ffmpeg.File(file)})
	// A flaw in the sound is logged as an error too, but spoils only a moment of it.
	return run(cmd, "Error writing", "Error closing")
}

// LeftOut returns the parts of the original that a finished copy lacks, in words.
func (w *Writer) LeftOut() []string {
	parts := slices.Clone(w.lost)
	if len(w.Original.sound) > 0 && !w.hasSound() {
		parts = append(parts, "the sound, which can be copied only from a file")
	}
	if w.flattened {
		parts = append(parts, "its transparency")
	}
	if n := w.Original.subtitles; n > 0 {
		parts = append(parts, text.Count(n, "subtitle track"))
	}
	if n := w.Original.VideoStreams - 1; n > 0 {
		parts = append(parts, text.Count(n, "further video stream"))
	}
	return parts
}
