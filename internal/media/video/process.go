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
	"slices"
	"strings"

	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/tlsproxy"
	"ortrun/internal/result"
)

// A process is one run of ffmpeg over an input.
type process struct {
	input
	program ffmpeg.Program
	ctx     context.Context
	stop    context.CancelFunc
	cmd     *exec.Cmd
	proxy   *tlsproxy.Proxy // nil unless ffmpeg connects through one
	pixels  *bufio.Reader
	rgba    []byte // a frame with an alpha, as it arrives
	log     *log
	broken  chan error // why the body of an HTTP answer ended early, if it did
	frames  int        // read so far
}

// start runs ffmpeg, which sends the frames that the sampler takes. It counts them from the
// start, and again from each change of the frames' size or format.
func start(ctx context.Context, in input, sampler sampler) (*process, error) {
	program, err := ffmpeg.Find(ctx, "video")
	if err != nil {
		return nil, err
	}
	p := &process{input: in, program: program, broken: make(chan error, 1)}
	p.ctx, p.stop = context.WithCancel(ctx)
	if err := p.run(sampler); err != nil {
		p.stop()
		return nil, fmt.Errorf("cannot run ffmpeg: %w", err)
	}
	return p, nil
}

func (p *process) run(sampler sampler) error {
	options, script := p.options(p.program)
	filters := aspectFilter + "," + stampFilters + "," + sampler.filter()
	if p.size != (image.Point{}) {
		filters += fmt.Sprintf(",scale=%d:%d", p.size.X, p.size.Y)
	}
	frames := []string{"-map", "0:V:0", "-map_metadata", "-1", "-map_chapters", "-1", "-vf", filters + "," + ffmpeg.ToRGB}
	p.cmd = p.program.Command(p.ctx, ffmpeg.Informative(), options, frames, p.program.EveryFrame(), ffmpeg.ToStdout())
	if p.needsProxy(p.program) {
		if err := p.startProxy(); err != nil {
			return err
		}
	}
	stdin, err0 := p.cmd.StdinPipe()
	stdout, err1 := p.cmd.StdoutPipe()
	stderr, err2 := p.cmd.StderrPipe()
	if err := errors.Join(err0, err1, err2); err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	go p.feed(stdin, script)
	p.pixels = bufio.NewReader(stdout)
	p.log = readLog(stderr, sampler, p.input, options[len(options)-1])
	return nil
}

func (p *process) startProxy() (err error) {
	p.proxy, err = tlsproxy.Start(p.ctx, p.insecure)
	if err != nil {
		return err
	}
	p.cmd.Env = append(p.cmd.Env, p.proxy.Environment()...)
	if p.program.ChecksCertificates() && strings.HasPrefix(p.source, "http") {
		trust, err := p.proxy.Trust(p.ctx)
		p.cmd.Env = append(p.cmd.Env, trust)
		return err
	}
	return nil
}

// feed gives ffmpeg its script, or the body of an HTTP answer, if there is one.
func (p *process) feed(stdin io.WriteCloser, script string) {
	defer stdin.Close()
	if p.answer.body == nil {
		_, _ = io.WriteString(stdin, script) // ffmpeg says why it has gone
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
	header, err := ffmpeg.ReadHeader(p.pixels)
	if err == nil {
		if err := imageio.CheckSize(header.Size, maxPixels); err != nil {
			p.kill()
			return result.Frame{}, err
		}
		err = p.readPixels(dst, header)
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

func (p *process) readPixels(dst *imageio.Image, header ffmpeg.Header) error {
	if !header.Alpha {
		dst.Reset(header.Size.X, header.Size.Y)
		_, err := io.ReadFull(p.pixels, dst.Pix)
		return err
	}
	p.rgba = slices.Grow(p.rgba[:0], header.PixelBytes())[:header.PixelBytes()]
	_, err := io.ReadFull(p.pixels, p.rgba)
	dst.SetRGBA(p.rgba, header.Size)
	return err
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
	case p.proxy != nil && p.proxy.Failure() != nil:
		return connectionError(p.proxy.Failure())
	case p.log.untrusted != "":
		return untrusted(errors.New(p.log.untrusted))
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
