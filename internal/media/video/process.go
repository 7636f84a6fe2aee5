package video

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os/exec"
	"strings"

	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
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
}

// options ends with the name that ffmpeg knows the input by.
func (in input) options(program ffmpeg.Program) []string {
	var options []string
	switch {
	case in.answer.body != nil:
		if in.answer.multipart {
			options = []string{"-f", "mpjpeg"}
		}
		return append(options, "-protocol_whitelist", "pipe", "-format_whitelist", containers, "-i", "pipe:0")
	case !in.live:
		if in.tsPacketSize == 0 {
			// A packet that is cut short would decode to a partly invented picture.
			options = []string{"-fflags", "+discardcorrupt"}
		}
		return append(options, ffmpeg.Input(in.source, containers)...)
	case strings.HasPrefix(in.source, "rtsp"):
		// Over UDP, a reader slower than the camera gets torn pictures.
		options = []string{"-rtsp_flags", "prefer_tcp"}
		// RTP stamps every frame, so there is no need to wait seconds for a guess at their rate.
		options = append(options, "-fpsprobesize", "0")
	}
	options = append(options, program.TimeoutOptions(in.source, stallTimeout)...)
	return append(options, "-protocol_whitelist", protocols, "-i", in.source)
}

// A process is one run of ffmpeg over an input.
type process struct {
	input
	program ffmpeg.Program
	ctx     context.Context
	stop    context.CancelFunc
	cmd     *exec.Cmd
	pixels  *bufio.Reader
	log     *log
	broken  chan error // why the body of an HTTP answer ended early, if it did
	frames  int        // read so far
}

// start runs ffmpeg, which sends every stride-th frame. It counts them from the
// start, and again from each change of the frames' size or format.
func start(ctx context.Context, in input, stride int) (*process, error) {
	program, err := ffmpeg.Find(ctx, "video")
	if err != nil {
		return nil, err
	}
	p := &process{input: in, program: program, broken: make(chan error, 1)}
	p.ctx, p.stop = context.WithCancel(ctx)
	options := in.options(program)
	filters := fmt.Sprintf(`%s,%s,select=not(mod(n\,%d))`, aspectFilter, stampFilters, stride)
	if in.size != (image.Point{}) {
		filters += fmt.Sprintf(",scale=%d:%d", in.size.X, in.size.Y)
	}
	p.cmd = program.Command(p.ctx, options, []string{"-map", "0:V:0", "-vf", filters}, program.EveryFrame(), ffmpeg.ToStdout())
	stdin, err0 := p.cmd.StdinPipe()
	stdout, err1 := p.cmd.StdoutPipe()
	stderr, err2 := p.cmd.StderrPipe()
	err = errors.Join(err0, err1, err2)
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("cannot run ffmpeg: %w", err)
	}
	go p.feed(stdin)
	p.pixels = bufio.NewReader(stdout)
	p.log = readLog(stderr, stride, options[len(options)-1], in.live)
	return p, nil
}

// feed passes on the body of an HTTP answer, if there is one.
func (p *process) feed(stdin io.WriteCloser) {
	defer stdin.Close()
	if p.answer.body == nil {
		return
	}
	for buffer := make([]byte, 64<<10); ; {
		n, err := p.answer.body.Read(buffer)
		if _, gone := stdin.Write(buffer[:n]); gone != nil || errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			p.broken <- err
			return
		}
	}
}

// next reads a frame into dst. After an error, which is io.EOF at the end of an
// intact video, ffmpeg has gone.
func (p *process) next(dst *imageio.Image, maxPixels int) (result.Frame, error) {
	size, err := ffmpeg.ReadHeader(p.pixels)
	if err == nil {
		if err := imageio.CheckSize(size, maxPixels); err != nil {
			p.kill()
			return result.Frame{}, err
		}
		dst.Reset(size.X, size.Y)
		_, err = io.ReadFull(p.pixels, dst.Pix)
	}
	if err == nil {
		// ffmpeg stamps a frame before it sends it.
		if stamp, ok := <-p.log.stamps; ok {
			p.frames++
			dst.PixelAspect = stamp.pixelAspect
			return stamp.Frame, nil
		}
	}
	defer p.stop()
	return result.Frame{}, p.verdict(p.wait())
}

func (p *process) kill() {
	p.stop()
	_ = p.wait() // it was killed
}

func (p *process) wait() error {
	p.log.drain()
	return p.cmd.Wait()
}

// verdict says how the video ended, given how ffmpeg did.
func (p *process) verdict(exit error) error {
	cause := p.log.damage
	if cause == "" && p.log.gap != "" && (p.tsPacketSize == 0 || !onlyJoins(p.source, p.tsPacketSize)) {
		cause = p.log.gap
	}
	switch {
	case p.ctx.Err() != nil:
		return p.ctx.Err()
	case len(p.broken) > 0:
		return fmt.Errorf("the video is cut off: %w", <-p.broken)
	case p.frames == 0:
		return p.log.refusal()
	case p.tsPacketSize != 0 && endsWithinPacket(p.source, p.tsPacketSize):
		return errors.New("the video is cut off: the file ends in the middle of a packet")
	case exit == nil && cause == "":
		return cmp.Or(p.checkCount(), io.EOF)
	case cause == "":
		cause = exit.Error()
	}
	return fmt.Errorf("the video is cut off or damaged: ffmpeg: %s", cause)
}
