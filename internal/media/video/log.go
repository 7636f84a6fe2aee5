package video

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/result"
)

// stampFilters make ffmpeg write "frame:N pts:MICROSECONDS ..." to stderr, in
// one piece and whatever the log level, for each frame that it decodes. The
// filter prints only frames that have metadata.
const stampFilters = `settb=AVTB,metadata=add:key=ortrun:value=1,metadata=print:key=ortrun:direct=1:file=pipe\\:2`

// aspectFilter makes ffmpeg write the ratio of a pixel's width to its height, as a
// warning that is only a number, before the first frame. 24 is the level of warnings.
const aspectFilter = `setsar=print(sar\,24)`

// stamp is what the log says of a frame.
type stamp struct {
	result.Frame
	pixelAspect float64
}

// A log follows ffmpeg's stderr. Its findings may be read once it is drained.
type log struct {
	stamps   chan stamp // one for each frame that ffmpeg sends
	original *Original  // is complete before the first stamp
	live     bool       // a live stream often has damaged frames, so they are not errors

	first     string // the first error of any kind
	damage    string // the first sign that frames were lost or invented
	gap       string // the first sign that packets are missing, which a join of two files gives too
	untrusted string // the first sign that ffmpeg has refused a certificate

	described bool  // ffmpeg has said all that it knows of the input
	last      stamp // of the last frame that was decoded
	decoded   int   // frames, with those between the strides
	restarted bool  // the frames changed their size or format
}

// secrets finds a password in an address, and its query, which may hold another.
var secrets = regexp.MustCompile(`(://)\S*@|\?[^\s']*=[^\s']*`)

// readLog reads stderr to its end. name is what ffmpeg calls the input, and is left
// out of messages.
func readLog(stderr io.Reader, frames sampler, in input, name string) *log {
	// The channel is deeper than ffmpeg's own queues, or a stamp could hold up
	// the frames before it.
	l := &log{stamps: make(chan stamp, 256), original: &Original{streams: map[int]bool{}}, live: in.live}
	if in.regular {
		l.original.path = in.source
	}
	unnamed := strings.NewReplacer(name+": ", "", name, "the input")
	if in.live {
		unnamed = strings.NewReplacer(name+": ", "", name, "the input", in.source, "the input")
	}
	go func() {
		defer close(l.stamps)
		lines := bufio.NewReader(stderr)
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			if text, isInfo := strings.CutPrefix(line, "[info] "); isInfo && !l.described {
				l.describe(strings.TrimRight(text, "\r\n"))
			} else if n, micros, ok := parseStamp(line); ok {
				l.count(n, micros, &frames)
			} else {
				l.note(ffmpeg.ParseMessage(secrets.ReplaceAllString(unnamed.Replace(line), "$1")))
			}
		}
	}()
	return l
}

func (l *log) describe(line string) {
	l.described = strings.HasPrefix(line, "Stream mapping:")
	l.original.read(line)
}

// count takes in the stamp of the filters' frame n. They count from 0 again when the
// size or format changes.
func (l *log) count(n int, micros *int64, frames *sampler) {
	l.described = true
	l.last.Index = l.decoded
	l.decoded++
	l.restarted = l.restarted || n != l.last.Index
	if micros != nil {
		l.last.Time = float64(*micros) / 1e6
	}
	if frames.takes(n, micros) {
		l.stamps <- l.last
	}
}

// parseStamp returns a nil time for a frame that has none.
func parseStamp(line string) (n int, micros *int64, ok bool) {
	at := strings.LastIndex(line, "frame:") // an unfinished message may come before it
	if at < 0 || !strings.Contains(line, " pts_time:") {
		return 0, nil, false
	}
	micros = new(int64)
	found, _ := fmt.Sscanf(line[at:], "frame:%d pts:%d", &n, micros)
	if found < 2 {
		micros = nil
	}
	return n, micros, found > 0
}

// note weighs a message. Decoders complain until they meet a key frame, so
// before the first frame only the container's word counts as damage.
func (l *log) note(m ffmpeg.Message) {
	if m.Info || strings.Contains(m.Text, "monotonic") { // about the pipe's timestamps, which nothing reads
		return
	}
	if aspect, err := strconv.ParseFloat(m.Text, 64); err == nil {
		l.last.pixelAspect = cmp.Or(l.last.pixelAspect, aspect) // later frames are scaled to the first one's shape
		return
	}
	if m.Error && l.untrusted == "" && strings.Contains(strings.ToLower(m.Text), "certificate") {
		l.untrusted = "ffmpeg: " + m.Text
	}
	if m.Error && l.first == "" {
		l.first = m.Text
	}
	cutOff := containsAny(m.Text, "partial file", "prematurely", "timed out", "Connection reset", "Failed to open segment")
	if l.gap == "" && !l.live && strings.Contains(m.Text, "Packet corrupt") {
		l.gap = m.Text
	}
	torn := l.decoded > 0 && (m.Error || strings.Contains(m.Text, "corrupt decoded frame"))
	if l.damage == "" && (cutOff || torn && !l.live) {
		l.damage = m.Text
	}
}

func (l *log) drain() {
	for ok := true; ok; {
		_, ok = <-l.stamps
	}
}

// refusal says why there was no frame at all.
func (l *log) refusal() error {
	switch {
	case l.first == "":
		return errors.New("the video has no frames")
	case strings.Contains(l.first, "matches no streams"):
		return errors.New("not a video: it has no video stream")
	case strings.Contains(l.first, "not on whitelist"):
		return errors.New("not a video: it is a playlist, a still picture or some other kind of file")
	case strings.Contains(l.first, "moov atom not found"):
		return errors.New("the video is incomplete: it has no index (moov atom), which an MP4 gets when its recording or copying ends")
	}
	return fmt.Errorf("cannot read the video: ffmpeg: %s", l.first)
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}
