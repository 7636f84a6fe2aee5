package video

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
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
	stamps chan stamp // one for each frame that ffmpeg sends
	live   bool       // torn frames are a stream's weather, and only a broken connection is damage
	first  string     // the first error of any kind
	damage string     // the first sign that frames were lost or invented
	gap    string     // the first sign that packets are missing, which a join of two files gives too

	decoded   int  // frames, with those between the strides
	restarted bool // the frames changed their size or format
}

// readLog reads stderr to its end. The input's name, which may hold a password,
// is left out of messages.
func readLog(stderr io.Reader, stride int, input string, live bool) *log {
	// The channel is deeper than ffmpeg's own queues, or a stamp could hold up
	// the frames before it.
	l := &log{stamps: make(chan stamp, 256), live: live}
	unnamed := strings.NewReplacer(input+": ", "", input, "the input")
	go func() {
		defer close(l.stamps)
		frame := stamp{Frame: result.Frame{Index: -1}}
		lines := bufio.NewReader(stderr)
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			n, micros, ok := parseStamp(line)
			if !ok {
				message := ffmpeg.ParseMessage(unnamed.Replace(line))
				if aspect, err := strconv.ParseFloat(message.Text, 64); err == nil {
					frame.pixelAspect = cmp.Or(frame.pixelAspect, aspect) // later frames are scaled to the first one's shape
				} else {
					l.note(message, frame.Index >= 0)
				}
				continue
			}
			// The filters count from 0 again when the size or format changes.
			frame.Index++
			l.decoded++
			l.restarted = l.restarted || n != frame.Index
			if micros != nil {
				frame.Time = float64(*micros) / 1e6
			}
			if n%stride == 0 {
				l.stamps <- frame
			}
		}
	}()
	return l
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
func (l *log) note(m ffmpeg.Message, started bool) {
	if strings.Contains(m.Text, "monotonic") { // about the pipe's timestamps, which nothing reads
		return
	}
	if m.Error && l.first == "" {
		l.first = m.Text
	}
	cutOff := containsAny(m.Text, "partial file", "prematurely", "timed out", "Connection reset", "Failed to open segment")
	if l.gap == "" && !l.live && strings.Contains(m.Text, "Packet corrupt") {
		l.gap = m.Text
	}
	torn := started && (m.Error || strings.Contains(m.Text, "corrupt decoded frame"))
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
