package video

import (
	"fmt"
	"image"
	"strings"

	"ortrun/internal/media/ffmpeg"
)

// input is what ffmpeg is to read.
type input struct {
	source  string // a path or an address
	live    bool   // source is an address
	regular bool   // source is a regular file, which can be read again
	answer  answer // of an HTTP address
	// tsPacketSize is not 0 for a file of MPEG-TS, which may be made of joined parts.
	tsPacketSize int
	size         image.Point // if not zero, the frames are scaled to it
	decoder      string      // if not "", it takes the place of ffmpeg's usual one
	from         float64     // if not 0, a file is read from this many seconds on, and its times count from there
	insecure     bool        // as in [Options]
}

// connects says whether ffmpeg opens an address itself.
func (in input) connects() bool { return in.live && in.answer.body == nil }

// needsProxy says whether ortrun must make ffmpeg's TLS connections. Version 9 is left to
// check HTTPS by itself, since only some builds can be made to accept the proxy for a
// playlist's segments.
func (in input) needsProxy(program ffmpeg.Program) bool {
	leftToFFmpeg := program.ChecksCertificates() && strings.HasPrefix(in.source, "http") && !in.insecure
	return in.connects() && !leftToFFmpeg
}

// options returns ffmpeg's options, which end with the name that it knows the input by.
// If script is not "", ffmpeg must get it on stdin.
func (in input) options(program ffmpeg.Program) (options []string, script string) {
	switch {
	case in.connects():
		return in.addressOptions(program)
	case in.live:
		if in.answer.multipart {
			options = []string{"-f", "mpjpeg"}
		}
		return append(options, "-protocol_whitelist", "pipe", "-format_whitelist", containers, "-i", "pipe:0"), ""
	case in.tsPacketSize == 0:
		// A packet that is cut short would decode to a partly invented picture.
		options = []string{"-fflags", "+discardcorrupt"}
	}
	if in.from > 0 {
		options = append(options, "-ss", fmt.Sprintf("%.6f", in.from))
	}
	if in.decoder != "" {
		options = append(options, "-c:V", in.decoder)
	}
	return append(options, ffmpeg.Input(in.source, containers)...), ""
}

func (in input) addressOptions(program ffmpeg.Program) (options []string, script string) {
	options = program.TimeoutOptions(in.source, stallTimeout)
	var probing []string
	if strings.HasPrefix(in.source, "rtsp") {
		// Over UDP, a reader slower than the camera gets torn pictures.
		options = append(options, "-rtsp_flags", "prefer_tcp")
		// RTP stamps every frame, so there is no need to wait seconds for a guess at their rate.
		probing = []string{"-fpsprobesize", "0"}
	}
	options = append(options, probing...)
	if program.ChecksCertificates() && in.needsProxy(program) && usesTLS(in.source) {
		options = append(options, "-tls_verify", "0") // the certificate that it sees is the proxy's
	}
	mayHoldSecret := strings.ContainsAny(in.source, "@?")
	if !mayHoldSecret || !program.ScriptsHaveOptions() {
		return append(options, "-protocol_whitelist", protocols, "-i", in.source), ""
	}
	// Every user of the machine can read a process's arguments. So the address goes into a
	// list of inputs for the concat demuxer.
	script = fmt.Sprintf("ffconcat version 1.0\nfile '%s'\n", strings.ReplaceAll(in.source, `'`, `'\''`))
	for i := 0; i < len(options); i += 2 {
		script += fmt.Sprintf("option %s %s\n", options[i][1:], options[i+1])
	}
	return append(probing, "-f", "concat", "-safe", "0", "-protocol_whitelist", protocols+",pipe", "-i", "pipe:0"), script
}

func usesTLS(address string) bool {
	scheme, _, _ := strings.Cut(address, "://")
	return scheme == "https" || scheme == "rtsps" || scheme == "rtmps"
}
