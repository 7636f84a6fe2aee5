package video

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// An Original is what a [Writer] must know of a video to make a faithful copy.
type Original struct {
	// VideoStreams counts the video streams, of which only the first is read.
	VideoStreams int

	path      string // "" unless it is a regular file, which can be read again
	created   time.Time
	codec     string
	length    time.Duration // 0 if it is unknown
	rate      float64       // frames a second, on average
	sideAlpha bool          // WebM keeps an alpha beside the frames
	colours   []string      // the matrix, the primaries and the transfer curve, or nil
	sound     []soundTrack
	subtitles int
	animation *animation // nil for any other video

	streams      map[int]bool // by index; a stream is listed once for each of its programs
	inFirstVideo bool         // the last line of a stream was that of the one that is read
}

type soundTrack struct {
	index           int // among all streams
	codec, language string
}

type animation struct {
	isGIF        bool
	frames       int
	plays        int // 0 means for ever
	lastDuration time.Duration
}

// Frames estimates how many frames are read at a stride. It is 0 if the video does not say.
func (o *Original) Frames(stride int) int {
	frames := math.Round(o.length.Seconds() * o.rate)
	if o.animation != nil {
		frames = float64(o.animation.frames)
	}
	return int(math.Ceil(min(frames, math.MaxInt32) / float64(max(stride, 1))))
}

// CopyExt returns the extension of the format that suits a copy: an animation stays
// one, and all else becomes an MP4.
func (o *Original) CopyExt() string {
	switch {
	case o.animation == nil:
		return Ext
	case o.animation.isGIF:
		return ".gif"
	}
	return ".png"
}

var (
	streamLine   = regexp.MustCompile(`^ {2,4}Stream #0:(\d+)(?:\[\w+\])?(?:\((\w+)\))?: (\w+): (\w+)`)
	metadataLine = regexp.MustCompile(`^ +(\w+) *: (\S+)$`)
	lengthLine   = regexp.MustCompile(`^  Duration: (\d+):(\d+):([\d.]+),`)
	frameRate    = regexp.MustCompile(`, ([\d.]+) fps\b`)
	// The three names of the colours are written as one if they are the same.
	colourNames = regexp.MustCompile(`[( ]([\w-]+)/([\w-]+)/([\w-]+)[,)]`)
)

// read takes in a line of what ffmpeg says of its input, such as
//
//	Stream #0:0[0x1](und): Video: hevc (Main 10), yuv420p10le(tv, bt2020nc/bt2020/arib-std-b67), 192x192
func (o *Original) read(line string) {
	if match := metadataLine.FindStringSubmatch(line); match != nil {
		o.readMetadata(strings.ToLower(match[1]), match[2])
	}
	if match := lengthLine.FindStringSubmatch(line); match != nil {
		o.length, _ = time.ParseDuration(match[1] + "h" + match[2] + "m" + match[3] + "s") // or else it is unknown
	}
	match := streamLine.FindStringSubmatch(line)
	if match == nil {
		return
	}
	index, _ := strconv.Atoi(match[1])
	language, kind, codec := match[2], match[3], match[4]
	o.inFirstVideo = false
	if o.streams[index] {
		return
	}
	o.streams[index] = true
	switch {
	case kind == "Audio":
		o.sound = append(o.sound, soundTrack{index, codec, language})
	case kind == "Subtitle":
		o.subtitles++
	case kind == "Video" && !strings.Contains(line, "(attached pic)"):
		o.VideoStreams++
		o.inFirstVideo = o.VideoStreams == 1
	}
	if o.inFirstVideo {
		o.codec = codec
		if rate := frameRate.FindStringSubmatch(line); rate != nil {
			o.rate, _ = strconv.ParseFloat(rate[1], 64) // or else it is unknown
		}
		if names := colourNames.FindStringSubmatch(line); names != nil {
			o.colours = names[1:]
		}
	}
}

func (o *Original) readMetadata(key, value string) {
	switch {
	case key == "creation_time" && o.created.IsZero():
		o.created, _ = time.Parse(time.RFC3339Nano, value) // any other form counts as none
	case key == "alpha_mode" && o.inFirstVideo:
		o.sideAlpha = value == "1"
	}
}

// alphaDecoder names the decoder that is needed to see the video's alpha, or is "".
func (o *Original) alphaDecoder() string {
	if !o.sideAlpha {
		return ""
	}
	return map[string]string{"vp8": "libvpx", "vp9": "libvpx-vp9"}[o.codec]
}
