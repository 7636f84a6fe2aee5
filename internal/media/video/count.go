package video

import (
	"fmt"
	"slices"
	"strings"
)

// These decoders hold one frame back, and drop it without a word when the size or the
// format of the frames changes. They also have one packet for each frame, as H.264 need not.
var droppingCodecs = []string{"mpeg1video", "mpeg2video", "mpeg4"}

// checkCount fails if a file that changes midway has more frames than ffmpeg decoded.
func (p *process) checkCount() error {
	if !p.regular || !p.log.restarted && p.log.gap == "" {
		return nil
	}
	// Copying the stream leaves out what comes before its first key frame, as decoding does.
	input, _ := p.options(p.program)
	cmd := p.program.Command(p.ctx, input, []string{"-map", "0:V:0", "-c", "copy", "-f", "framecrc", "pipe:1"})
	listing, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("cannot count the video's frames: %w", err)
	}
	codec, frames := countPackets(string(listing))
	if frames <= p.log.decoded || !slices.Contains(droppingCodecs, codec) {
		return nil
	}
	return fmt.Errorf("ffmpeg decoded only %d of the video's %d frames: it drops one wherever %s changes its size or format", p.log.decoded, frames, codec)
}

// countPackets reads ffmpeg's framecrc format. It leaves out the packets at the start that
// are shown before the first one, since they refer to a frame that the file does not have.
func countPackets(listing string) (codec string, count int) {
	var first int64
	for line := range strings.Lines(listing) {
		if name, ok := strings.CutPrefix(line, "#codec_id 0: "); ok {
			codec = strings.TrimSpace(name)
		}
		var decodedAt, shownAt int64
		if _, err := fmt.Sscanf(line, "0, %d, %d", &decodedAt, &shownAt); err != nil {
			continue
		}
		if count == 0 {
			first = shownAt
		}
		if count != 1 || shownAt >= first {
			count++
		}
	}
	return codec, count
}
