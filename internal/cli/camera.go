package cli

import (
	"github.com/spf13/pflag"

	"ortrun/internal/base/text"
	"ortrun/internal/media/video"
)

// cameraFlags say how a live stream is followed.
type cameraFlags struct {
	video.Camera
	insecure bool
}

func (f *cameraFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.Reconnect, "reconnect", false, "connect again whenever a live stream breaks or ends")
	flags.DurationVar(&f.Timeout, "reconnect-timeout", 0, "with --reconnect, give up after this much `time` without a frame, such as 5m (default: never)")
	flags.BoolVar(&f.DropFrames, "drop-frames", false, "when the model is slower than a live stream, drop frames so as to stay current")
	flags.BoolVar(&f.insecure, "insecure", false, "accept any certificate of a stream's server, such as a camera's self-signed one")
}

// check holds the flags against the inputs. It returns no camera if none of them is given.
func (f *cameraFlags) check(args []string, list string) (*video.Camera, error) {
	flag := "--drop-frames"
	if f.Reconnect {
		flag = "--reconnect"
	}
	switch {
	case f.Timeout < 0:
		return nil, usagef("--reconnect-timeout is %s; expected a time such as 30s or 5m", f.Timeout)
	case f.Timeout > 0 && !f.Reconnect:
		return nil, usagef("--reconnect-timeout limits --reconnect, which is not given")
	case !f.Reconnect && !f.DropFrames:
		return nil, nil
	case len(args) != 1 || list != "":
		return nil, usagef("%s follows one live stream, so it takes one address; run ortrun once for each camera", flag)
	case !video.IsStream(args[0]):
		return nil, usagef("%s is for a live stream, such as rtsp://camera/live, and %s is not the address of one", flag, args[0])
	}
	return &f.Camera, nil
}

// showDropped says how many frames --drop-frames has cost.
func (f *cameraFlags) showDropped(a *app) {
	if received, dropped := f.Counts(); received > 0 {
		a.notef("dropped %d of %s to keep up with the stream", dropped, text.Count(received, "frame"))
	}
}
