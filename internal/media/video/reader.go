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

var (
	extensions = strings.Fields(`.mp4 .m4v .mov .3gp .mkv .webm .avi .ts .mts .m2ts .mpg .mpeg .flv .wmv .asf .ogv .mxf
		.h264 .h265 .hevc .mjpeg .mjpg .y4m`)
	// laterExtensions were added after the first release, whose jobs have no records of them.
	laterExtensions = strings.Fields(".264 .265 .dav .vob .m2v .m2t .f4v .3g2 .divx .dv .ivf")
)

// IsVideoName reports whether a file is to be taken for a video.
func IsVideoName(path string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path))) || IsLaterName(path)
}

// IsLaterName reports whether a file is a video by an extension that the first release did not know.
func IsLaterName(path string) bool {
	return slices.Contains(laterExtensions, strings.ToLower(filepath.Ext(path)))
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

	ctx     context.Context
	input   input
	process *process // nil for a still picture
	stride  int
	// selects says that ffmpeg leaves out the frames between the strides, which
	// is faster than dropping them here.
	selects bool
	wanted  int   // the index of the next frame to return
	ended   error // what Next returns once there are no more frames
}

// Open starts to read every stride-th frame, from the first, of a local file,
// whatever its name looks like. The caller closes the Reader. Errors do not
// repeat the path.
func Open(ctx context.Context, path string, stride int) (*Reader, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", errors.Unwrap(err))
	}
	r := &Reader{ctx: ctx, input: input{source: path}, stride: max(stride, 1)}
	if info.Mode().IsRegular() {
		if info.Size() == 0 {
			return nil, errors.New("not a video: the file is empty")
		}
		r.input.regular = true
		r.input.tsPacketSize = tsPacketSize(path)
		r.selects = r.stride > 1 // only a file can be read again if ffmpeg loses count
	}
	if err := r.start(); err != nil {
		return nil, err
	}
	return r, nil
}

// OpenStream is [Open] for an address that the user typed. An HTTP address may
// give a single picture: see [Reader.IsStill].
func OpenStream(ctx context.Context, address string, stride int) (*Reader, error) {
	return openStream(ctx, input{source: address, live: true}, stride)
}

func openStream(ctx context.Context, in input, stride int) (*Reader, error) {
	if !IsStream(in.source) {
		return nil, errors.New("not the address of a stream")
	}
	r := &Reader{ctx: ctx, input: in, stride: max(stride, 1)}
	var err error
	if strings.HasPrefix(in.source, "http") {
		r.input.answer, err = fetch(ctx, in.source)
	}
	if err == nil && !r.IsStill() {
		err = r.start()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// IsStill says that the address gave one picture, such as a camera's snapshot, and
// not a video. [Reader.Next] returns it, decoded as an image file is.
func (r *Reader) IsStill() bool { return r.input.answer.picture != nil }

// Connection implements [Frames]. A Reader makes only one.
func (r *Reader) Connection() int { return 0 }

func (r *Reader) start() (err error) {
	stride := 1
	if r.selects {
		stride = r.stride
	}
	r.process, err = start(r.ctx, r.input, stride)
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
		frame, err := r.process.next(dst, r.MaxPixels)
		switch {
		case err != nil:
			r.ended = err
		case frame.Index == r.wanted:
			r.wanted += r.stride
			return frame, nil
		case r.selects:
			// The frames' size has changed, and ffmpeg has lost its step. Start again,
			// and pass over the frames here.
			r.process.kill()
			r.selects = false
			r.ended = r.start()
		}
	}
	return result.Frame{}, r.ended
}

func (r *Reader) decodeStill(dst *imageio.Image) error {
	decoder := imageio.Decoder{MaxPixels: r.MaxPixels}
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
