// Package ffmpeg starts the ffmpeg program, without a shell, and reads what it
// says and the pictures that it sends.
package ffmpeg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"ortrun/internal/base/hint"
)

// A Program is the ffmpeg on PATH.
type Program struct {
	path string
	// version is libavformat's: 58 in ffmpeg 4, and one more in each since.
	// Unlike the program's own, it is a number in every build.
	version int
}

// ErrMissing is in the chain of [Find]'s error.
var ErrMissing = errors.New("ffmpeg, which is not on PATH")

var versions sync.Map // Program by path, since asking takes 50 ms

// Find looks for ffmpeg. purpose, such as "video", is what needs it.
func Find(ctx context.Context, purpose string) (Program, error) {
	path, err := exec.LookPath("ffmpeg")
	if err != nil {
		return Program{}, hint.With(fmt.Errorf("%s needs %w", purpose, ErrMissing),
			"install it: 'apt install ffmpeg', 'brew install ffmpeg' or 'winget install ffmpeg'")
	}
	if known, ok := versions.Load(path); ok {
		return known.(Program), nil
	}
	banner, err := exec.CommandContext(ctx, path, "-version").Output()
	if err != nil {
		return Program{}, fmt.Errorf("cannot run %s: %w", path, err)
	}
	p := Program{path: path}
	_, after, _ := strings.Cut(string(banner), "\nlibavformat")
	if _, err := fmt.Sscanf(after, "%d", &p.version); err != nil {
		return Program{}, fmt.Errorf("%s does not seem to be ffmpeg: its -version has no line for libavformat", path)
	}
	versions.Store(path, p)
	return p, nil
}

// Command prepares a run whose stderr carries only warnings and errors, in the
// form that [ParseMessage] reads. Only ctx interrupts it, not the terminal.
func (p Program) Command(ctx context.Context, args ...[]string) *exec.Cmd {
	quiet := []string{"-nostdin", "-hide_banner", "-nostats", "-loglevel", "repeat+level+warning"}
	cmd := exec.CommandContext(ctx, p.path, append(quiet, slices.Concat(args...)...)...)
	cmd.Env = append(cmd.Environ(), "AV_LOG_FORCE_NOCOLOR=1")
	cmd.SysProcAttr = ownProcessGroup()
	return cmd
}

// Informative is the option that adds to the log what ffmpeg knows of its input.
func Informative() []string { return []string{"-loglevel", "repeat+level+info"} }

// ChecksCertificates reports whether the program checks those of TLS servers by default.
func (p Program) ChecksCertificates() bool { return p.version >= 63 }

// ScriptsHaveOptions reports whether a script of the concat demuxer can give its inputs options.
func (p Program) ScriptsHaveOptions() bool { return p.version >= 59 }

// EveryFrame is the output option that neither drops nor repeats a frame.
func (p Program) EveryFrame() []string {
	if p.version < 60 {
		return []string{"-vsync", "passthrough"}
	}
	return []string{"-fps_mode", "passthrough"}
}

// TimeoutOptions is the input option that gives up on an address once it has been silent so long.
func (p Program) TimeoutOptions(address string, limit time.Duration) []string {
	option := "-rw_timeout"
	if strings.HasPrefix(address, "rtsp") {
		option = "-timeout"
		if p.version < 59 {
			option = "-stimeout"
		}
	}
	return []string{option, fmt.Sprint(limit.Microseconds())}
}

// File names a file so that it can be taken for no option and no protocol.
func File(path string) string { return "file:" + path }

// Input reads a local file as one of the containers in a comma-separated list.
// Naming them keeps out playlists, which would open other files.
func Input(path, containers string) []string {
	return []string{"-protocol_whitelist", "file", "-format_whitelist", containers, "-i", File(path)}
}

// ToRGB is the last filter before [ToStdout]. It keeps an alpha if there is one.
const ToRGB = "format=rgb24|rgba"

// ToStdout is the output that sends pictures for [ReadHeader].
func ToStdout() []string {
	return []string{"-c:v", "pam", "-flush_packets", "1", "-f", "image2pipe", "pipe:1"}
}

// A Header comes before the pixels of a picture, in the PAM format.
type Header struct {
	Size  image.Point
	Alpha bool // a pixel has four bytes, and not three
}

const headerFormat = "P7\nWIDTH %d\nHEIGHT %d\nDEPTH %d\nMAXVAL 255\nTUPLTYPE %s\nENDHDR\n"

// PixelBytes returns the length of the pixels that follow the header.
func (h Header) PixelBytes() int {
	if h.Alpha {
		return 4 * h.Size.X * h.Size.Y
	}
	return 3 * h.Size.X * h.Size.Y
}

// String returns the header as ffmpeg reads it.
func (h Header) String() string {
	if h.Alpha {
		return fmt.Sprintf(headerFormat, h.Size.X, h.Size.Y, 4, "RGB_ALPHA")
	}
	return fmt.Sprintf(headerFormat, h.Size.X, h.Size.Y, 3, "RGB")
}

// ReadHeader reads up to the pixels of the next picture. It returns io.EOF after the last.
func ReadHeader(r *bufio.Reader) (h Header, err error) {
	if _, err := r.Peek(1); err != nil {
		return h, err
	}
	var depth int
	var kind string
	if _, err := fmt.Fscanf(r, headerFormat, &h.Size.X, &h.Size.Y, &depth, &kind); err != nil {
		return h, io.ErrUnexpectedEOF
	}
	h.Alpha = depth == 4
	return h, nil
}

// A Message is a line of ffmpeg's log.
type Message struct {
	Text  string
	Error bool // and not just a warning
	Info  bool // less than a warning
}

// ParseMessage takes the bracketed origin and level off the front of a line.
func ParseMessage(line string) (m Message) {
	for strings.HasPrefix(line, "[") {
		tag, rest, ok := strings.Cut(line[1:], "] ")
		if !ok {
			break
		}
		m.Error = m.Error || tag == "error" || tag == "fatal"
		m.Info = m.Info || tag == "info"
		line = rest
	}
	m.Text = strings.TrimRight(line, ". \r\n")
	return m
}

// Failure words a run's failure by the first error in its log, which is the
// cause of those that follow, or else by how it exited.
func Failure(log string, exit error) error {
	for line := range strings.Lines(log) {
		if m := ParseMessage(line); m.Error {
			return fmt.Errorf("ffmpeg: %s", m.Text)
		}
	}
	return fmt.Errorf("ffmpeg: %w", exit)
}
