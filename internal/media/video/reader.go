// Package video reads the frames of video files and streams, and writes video,
// through an ffmpeg child process.
package video

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

const (
	containers = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,ivf,h264,hevc,m4v,mjpeg,jpeg_pipe,mpjpeg,yuv4mpegpipe,gif,dhav,dv,nut"
	// What a stream may be carried by or lead to. Local files are not among them.
	protocols = "http,https,httpproxy,rtsp,rtsps,rtmp,rtmps,rtp,srtp,srt,udp,tcp,tls,crypto"
	// A stream that stays silent this long has failed.
	stallTimeout = 30 * time.Second
)

var extensions = strings.Fields(`.mp4 .m4v .mov .3gp .3g2 .f4v .mkv .webm .avi .divx .ts .mts .m2ts .m2t .mpg .mpeg .m2v .vob
	.flv .wmv .asf .ogv .mxf .dv .dav .ivf .h264 .264 .h265 .265 .hevc .mjpeg .mjpg .y4m`)

// IsVideoName reports whether a file is to be taken for a video.
func IsVideoName(path string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// IsStream reports whether an argument is an address for [Options.OpenStream].
func IsStream(arg string) bool {
	scheme, _, ok := strings.Cut(arg, "://")
	switch scheme {
	case "http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp":
		return ok
	}
	return false
}

// Options says how a video is read. The zero value reads every frame.
type Options struct {
	Stride     int                // only every Stride-th frame is read, from the first
	Interval   time.Duration      // if not 0, it replaces Stride: only the first frame of each such period is read
	MaxPixels  int                // as in [imageio.Decoder]
	Background imageio.Background // the same
	Insecure   bool               // accept any certificate of a stream's server
}

// A Reader yields a video's frames in order, turned as its metadata says.
type Reader struct {
	opts  Options
	ctx   context.Context
	input input
	// A still picture has neither a process nor an animation.
	process   *process
	animation *imageio.Animation
	original  *Original
	// selects says that ffmpeg leaves out the frames between the strides, which
	// is faster than dropping them here.
	selects bool
	// alphaIsUsed says that some frame so far had an alpha that was not zero everywhere.
	alphaIsUsed bool
	sampler     sampler // for an animation that is read at intervals
	decoded     int     // frames of the animation
	wanted      int     // the index of the next frame to return
	ended       error   // what Next returns once there are no more frames
}

func (o Options) newReader(ctx context.Context, in input) *Reader {
	o.Stride = max(o.Stride, 1)
	in.insecure = o.Insecure
	return &Reader{opts: o, ctx: ctx, input: in, original: new(Original), sampler: sampler{interval: o.Interval}}
}

// Open starts to read a local video or animation, whatever its name looks like. The
// caller closes the Reader. Errors do not repeat the path.
func (o Options) Open(ctx context.Context, path string) (*Reader, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", errors.Unwrap(err))
	}
	r := o.newReader(ctx, input{source: path, regular: info.Mode().IsRegular()})
	switch {
	case !r.input.regular:
		err = r.start()
	case info.Size() == 0:
		err = errors.New("not a video: the file is empty")
	case imageio.File{Path: path}.Content() == imageio.Animated:
		return o.OpenAnimation(ctx, imageio.File{Path: path})
	default:
		r.input.tsPacketSize = tsPacketSize(path)
		r.selects = o.Stride > 1 // only a file can be read again if ffmpeg loses count
		err = r.start()
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// OpenAnimation is [Options.Open] for a file that is known to be [imageio.Animated].
func (o Options) OpenAnimation(ctx context.Context, file imageio.File) (*Reader, error) {
	a, err := file.Animation(ctx, o.MaxPixels)
	if err != nil {
		return nil, err
	}
	r := o.newReader(ctx, input{answer: answer{recording: true}})
	r.animation = a
	r.original.animation = &animation{isGIF: a.Format() == "GIF", frames: a.Frames(), plays: a.Plays, lastDuration: a.LastDuration()}
	return r, nil
}

// OpenStream is [Options.Open] for an address that the user typed. An HTTP address may
// give a single picture: see [Reader.IsStill].
func (o Options) OpenStream(ctx context.Context, address string) (*Reader, error) {
	return o.openStream(ctx, input{source: address, live: true})
}

func (o Options) openStream(ctx context.Context, in input) (*Reader, error) {
	if !IsStream(in.source) || strings.ContainsFunc(in.source, unicode.IsControl) {
		return nil, errors.New("not the address of a stream")
	}
	r := o.newReader(ctx, in)
	var err error
	if strings.HasPrefix(in.source, "http") {
		r.input.answer, err = fetch(ctx, in.source, o.Insecure)
	}
	switch picture := r.input.answer.picture; {
	case err != nil:
	case picture == nil:
		err = r.start()
	case imageio.File{Data: picture}.Content() == imageio.Animated:
		return o.OpenAnimation(ctx, imageio.File{Data: picture})
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Original describes the video, once [Reader.Next] has returned a frame.
func (r *Reader) Original() *Original { return r.original }

// IsStill says that the address gave one picture, such as a camera's snapshot, and
// not a video. [Reader.Next] returns it, decoded as an image file is.
func (r *Reader) IsStill() bool { return r.input.answer.picture != nil }

// Connection implements [Frames]. A Reader makes only one.
func (r *Reader) Connection() int { return 0 }

func (r *Reader) start() (err error) {
	frames := sampler{stride: 1, interval: r.opts.Interval}
	if r.selects {
		frames.stride = r.opts.Stride
	}
	r.process, err = start(r.ctx, r.input, frames)
	return err
}

// Next puts the next frame into dst, whose memory it reuses. After the last it
// returns io.EOF or, if the video is cut off or damaged, an error that says so.
func (r *Reader) Next(dst *imageio.Image) (result.Frame, error) {
	if r.ended == nil && r.IsStill() {
		r.ended = io.EOF
		return result.Frame{}, r.decodeStill(dst)
	}
	for r.ended == nil {
		frame, err := r.decode(dst)
		switch {
		case err != nil:
			r.ended = err
		case r.opts.Interval > 0:
			if r.animation == nil || r.sampler.takes(frame.Index, new(int64(frame.Time*1e6))) {
				r.finish(dst, frame)
				return frame, nil
			}
		case frame.Index == r.wanted:
			r.wanted += r.opts.Stride
			r.finish(dst, frame)
			return frame, nil
		case r.selects:
			// The frames' size has changed, and ffmpeg has lost its step. Start again,
			// and pass over the frames here.
			r.selects = false
			r.ended = r.restart()
		}
	}
	return result.Frame{}, r.ended
}

// decode returns the next frame that ffmpeg sends, or that the animation has.
func (r *Reader) decode(dst *imageio.Image) (result.Frame, error) {
	if r.animation != nil {
		shownAt, err := r.animation.Next(r.ctx, dst)
		r.decoded++
		return result.Frame{Index: r.decoded - 1, Time: shownAt.Seconds()}, err
	}
	frame, err := r.process.next(dst, r.opts.MaxPixels)
	if err != nil {
		return frame, err
	}
	r.original = r.process.log.original
	if decoder := r.original.alphaDecoder(); decoder != "" && r.input.decoder == "" && r.input.regular {
		r.input.decoder = decoder
		if err := r.restart(); err != nil {
			return frame, err
		}
		return r.decode(dst)
	}
	return frame, nil
}

func (r *Reader) restart() error {
	r.process.kill()
	return r.start()
}

// finish lays a frame on the background, and dates it.
func (r *Reader) finish(dst *imageio.Image, frame result.Frame) {
	r.alphaIsUsed = r.alphaIsUsed || r.animation != nil || dst.HasVisibleAlpha()
	if !r.alphaIsUsed { // screen recorders fill an alpha that they do not use with zeros
		dst.Alpha = nil
	}
	r.opts.Background = r.opts.Background.Apply(dst)
	if created := r.original.created; !created.IsZero() {
		dst.Metadata.Captured = imageio.CaptureTimeOf(created.Add(time.Duration(frame.Time * float64(time.Second))))
	}
}

func (r *Reader) decodeStill(dst *imageio.Image) error {
	decoder := imageio.Decoder{MaxPixels: r.opts.MaxPixels, Background: r.opts.Background}
	img, err := decoder.Decode(r.ctx, r.input.answer.picture)
	if err == nil {
		*dst = *img
	}
	return err
}

// Close ends ffmpeg and the connection. It may be called at any point, and again.
func (r *Reader) Close() {
	if r.ended == nil && r.process != nil {
		r.process.kill()
	}
	if body := r.input.answer.body; body != nil {
		body.Close()
	}
	r.ended = cmp.Or(r.ended, os.ErrClosed)
}
