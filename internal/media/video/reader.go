// Package video reads the frames of video files and streams, and writes video,
// through an ffmpeg child process.
package video

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

const (
	containers = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,ivf,h264,hevc,m4v,mjpeg,jpeg_pipe,mpjpeg,yuv4mpegpipe,gif"
	// What a stream may be carried by or lead to. Local files are not among them.
	protocols = "http,https,httpproxy,rtsp,rtsps,rtmp,rtmps,rtp,srtp,srt,udp,tcp,tls,crypto"
	// A stream that stays silent this long has failed.
	stallTimeout = 30 * time.Second
)

// IsVideoName reports whether a file is to be taken for a video.
func IsVideoName(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg",
		".flv", ".wmv", ".asf", ".ogv", ".mxf", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".y4m":
		return true
	}
	return false
}

// IsStream reports whether an argument is an address for [OpenStream].
func IsStream(arg string) bool {
	scheme, _, ok := strings.Cut(arg, "://")
	switch scheme {
	case "http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp":
		return ok
	}
	return false
}

// A Reader yields a video's frames in order, turned as its metadata says.
type Reader struct {
	MaxPixels int // as in [imageio.Decoder]

	ctx    context.Context
	stop   context.CancelFunc
	cmd    *exec.Cmd
	pixels *bufio.Reader
	log    *log
	frames int   // returned so far
	ended  error // what Next returns once ffmpeg has gone
}

// Open starts to read every stride-th frame, from the first, of a local file,
// whatever its name looks like. The caller closes the Reader. Errors do not
// repeat the path.
func Open(ctx context.Context, path string, stride int) (*Reader, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", errors.Unwrap(err))
	}
	if info.Mode().IsRegular() && info.Size() == 0 {
		return nil, errors.New("not a video: the file is empty")
	}
	return open(ctx, path, stride, false)
}

// OpenStream is [Open] for an address that the user typed.
func OpenStream(ctx context.Context, address string, stride int) (*Reader, error) {
	if !IsStream(address) {
		return nil, errors.New("not the address of a stream")
	}
	return open(ctx, address, stride, true)
}

// inputOptions ends with the name that ffmpeg knows source by.
func inputOptions(program ffmpeg.Program, source string, live bool) []string {
	// A packet that is cut short would decode to a partly invented picture.
	options := []string{"-fflags", "+discardcorrupt"}
	if !live {
		return append(options, ffmpeg.Input(source, containers)...)
	}
	if strings.HasPrefix(source, "rtsp") {
		// Over UDP, a reader slower than the camera gets torn pictures.
		options = append(options, "-rtsp_flags", "prefer_tcp")
	}
	options = append(options, program.TimeoutOptions(source, stallTimeout)...)
	return append(options, "-protocol_whitelist", protocols, "-i", source)
}

func open(ctx context.Context, source string, stride int, live bool) (*Reader, error) {
	program, err := ffmpeg.Find(ctx, "video")
	if err != nil {
		return nil, err
	}
	stride = max(stride, 1)
	r, input := new(Reader), inputOptions(program, source, live)
	r.ctx, r.stop = context.WithCancel(ctx)
	filters := fmt.Sprintf(`%s,select=not(mod(n\,%d))`, stampFilters, stride)
	r.cmd = program.Command(r.ctx, input, []string{"-map", "0:V:0", "-vf", filters}, program.EveryFrame(), ffmpeg.ToStdout())
	stdout, err1 := r.cmd.StdoutPipe()
	stderr, err2 := r.cmd.StderrPipe()
	err = errors.Join(err1, err2)
	if err == nil {
		err = r.cmd.Start()
	}
	if err != nil {
		r.stop()
		return nil, fmt.Errorf("cannot run ffmpeg: %w", err)
	}
	r.pixels = bufio.NewReader(stdout)
	r.log = readLog(stderr, stride, input[len(input)-1], live)
	return r, nil
}

// Next puts the next frame into dst, whose memory it reuses. After the last it
// returns io.EOF or, if the file is cut off or damaged, an error that says so.
func (r *Reader) Next(dst *imageio.Image) (result.Frame, error) {
	if r.ended != nil {
		return result.Frame{}, r.ended
	}
	size, err := ffmpeg.ReadHeader(r.pixels)
	if err == nil {
		if err := imageio.CheckSize(size, r.MaxPixels); err != nil {
			r.Close()
			return result.Frame{}, err
		}
		dst.Reset(size.X, size.Y)
		_, err = io.ReadFull(r.pixels, dst.Pix)
	}
	if err == nil {
		// ffmpeg stamps a frame before it sends it.
		if frame, ok := <-r.log.stamps; ok {
			r.frames++
			return frame, nil
		}
	}
	r.ended = r.verdict(r.wait())
	r.stop()
	return result.Frame{}, r.ended
}

// Close ends ffmpeg. It may be called at any point, and again.
func (r *Reader) Close() {
	if r.ended == nil {
		r.stop()
		_ = r.wait() // it was killed
		r.ended = os.ErrClosed
	}
}

func (r *Reader) wait() error {
	r.log.drain()
	return r.cmd.Wait()
}

// verdict says how the video ended, given how ffmpeg did.
func (r *Reader) verdict(exit error) error {
	cause := r.log.damage
	switch {
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case r.frames == 0:
		return r.log.refusal()
	case exit == nil && cause == "":
		return io.EOF
	case cause == "":
		cause = exit.Error()
	}
	return fmt.Errorf("the video is cut off or damaged: ffmpeg: %s", cause)
}
