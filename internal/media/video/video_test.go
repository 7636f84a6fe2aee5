package video

import (
	"context"
	"errors"
	"image"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// clip is 30 frames of 96x64, 0.1 s apart.
const clip = "-f lavfi -i testsrc2=size=96x64:rate=10:duration=3 "

// generate runs ffmpeg to make a file in a new folder.
func generate(t *testing.T, args, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	cmd := exec.Command(testenv.Program(t, "ffmpeg"), append(strings.Fields("-v error "+args), path)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

func open(ctx context.Context, path string, stride int) (*Reader, error) {
	return Options{Stride: stride}.Open(ctx, path)
}

func openStream(ctx context.Context, address string, stride int) (*Reader, error) {
	return Options{Stride: stride}.OpenStream(ctx, address)
}

type reading struct {
	frames   []result.Frame
	pictures []*imageio.Image
	original *Original
	err      error // nil after io.EOF
}

func readAll(r *Reader, err error) (got reading) {
	if err != nil {
		return reading{err: err}
	}
	defer r.Close()
	var img imageio.Image
	for {
		frame, err := r.Next(&img)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				got.err = err
			}
			return got
		}
		got.original = r.Original()
		got.frames, got.pictures = append(got.frames, frame), append(got.pictures, img.Clone())
	}
}

func (got reading) want(t *testing.T, frames int) {
	t.Helper()
	if got.err != nil || len(got.frames) != frames {
		t.Fatalf("%d frames and error %v, want %d frames", len(got.frames), got.err, frames)
	}
}

func (got reading) wantError(t *testing.T, part string) {
	t.Helper()
	if got.err == nil || !strings.Contains(got.err.Error(), part) {
		t.Fatalf("error %v after %d frames, want %q", got.err, len(got.frames), part)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStrideKeepsIndexesTimesAndPixels(t *testing.T) {
	path := generate(t, clip, "a.mp4")
	all, some := readAll(open(t.Context(), path, 1)), readAll(open(t.Context(), path, 7))
	all.want(t, 30)
	some.want(t, 5)
	for i, frame := range some.frames {
		if want := (result.Frame{Index: 7 * i, Time: float64(7*i) / 10}); frame != want || all.frames[7*i] != want {
			t.Errorf("frames %v and %v, want %v", frame, all.frames[7*i], want)
		}
		if !slices.Equal(some.pictures[i].Pix, all.pictures[7*i].Pix) {
			t.Errorf("frame %d has other pixels with a stride", 7*i)
		}
	}
}

func TestWrittenVideoKeepsUnevenTimesAndColours(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	path := filepath.Join(t.TempDir(), "new", "-out 100%d.mp4")
	w, err := WriterOptions{}.Create(t.Context(), path)
	check(t, err)
	times := []float64{0, 0.04, 0.08, 0.5, 0.52, 0.53, 2, 2.04}
	img := imageio.New(67, 41) // odd sides
	for i, time := range times {
		copy(img.Pix, slices.Repeat([]uint8{200, uint8(30 * i), 40}, 67*41))
		check(t, w.Write(img, result.Frame{Index: i, Time: time}))
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the file is there before Close")
	}
	check(t, w.Close())
	w.Abort()

	got := readAll(open(t.Context(), path, 1))
	got.want(t, len(times))
	for i, time := range times {
		if got.frames[i].Time != time || got.pictures[i].Size() != image.Pt(68, 42) {
			t.Errorf("frame %v of %v, want time %v and 68x42", got.frames[i], got.pictures[i].Size(), time)
		}
		for c, want := range []int{200, 30 * i, 40} {
			if v := got.pictures[i].Row(20)[90+c]; math.Abs(float64(int(v)-want)) > 6 {
				t.Errorf("frame %d, channel %d is %d, want %d", i, c, v, want)
			}
		}
	}
}

func TestUnfinishedVideoLeavesNothing(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	for _, how := range []string{"abort", "cancel", "empty", "too wide"} {
		t.Run(how, func(t *testing.T) {
			dir := t.TempDir()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			w, err := WriterOptions{}.Create(ctx, filepath.Join(dir, "a.mp4"))
			check(t, err)
			for i := 0; i < 20 && how != "empty" && err == nil; i++ {
				img := imageio.New(320, 240)
				if how == "too wide" {
					img = imageio.New(40000, 2)
				}
				err = w.Write(img, result.Frame{Time: float64(i) / 10})
			}
			switch how {
			case "abort":
				w.Abort()
			case "cancel":
				cancel()
			}
			if w.Close() == nil {
				t.Error("Close succeeded")
			}
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestRotationIsHonoured(t *testing.T) {
	path := generate(t, clip, "a.mp4")
	plain := readAll(open(t.Context(), path, 30))
	plain.want(t, 1)

	// A phone held upright stores this matrix in the track's header.
	data, err := os.ReadFile(path)
	check(t, err)
	matrix := data[strings.Index(string(data), "tkhd")+44:]
	copy(matrix, "\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\xff\xff\x00\x00\x00\x00\x00\x00")
	check(t, os.WriteFile(path, data, 0o666))

	turned := readAll(open(t.Context(), path, 30))
	turned.want(t, 1)
	if size := turned.pictures[0].Size(); size != image.Pt(64, 96) {
		t.Fatalf("size %v, want 64x96", size)
	}
	for x := 0; x < 96; x += 8 {
		if got, want := turned.pictures[0].At(63-40, x), plain.pictures[0].At(x, 40); got != want {
			t.Errorf("column %d: %v, want %v", x, got, want)
		}
	}
}

func TestCutOffVideoFailsAfterItsGoodFrames(t *testing.T) {
	for name, args := range map[string]string{"a.mp4": "-movflags +faststart", "a.mkv": "", "a.avi": ""} {
		t.Run(name, func(t *testing.T) {
			path := generate(t, clip+"-c:v mpeg4 -q:v 2 "+args, name)
			whole := readAll(open(t.Context(), path, 1))
			whole.want(t, 30)
			info, err := os.Stat(path)
			check(t, err)
			check(t, os.Truncate(path, info.Size()*2/3))

			got := readAll(open(t.Context(), path, 1))
			got.wantError(t, "cut off or damaged")
			if len(got.frames) < 15 {
				t.Errorf("only %d frames", len(got.frames))
			}
			for i, img := range got.pictures {
				if !slices.Equal(img.Pix, whole.pictures[i].Pix) {
					t.Errorf("frame %d is not the whole video's", i)
				}
			}
		})
	}
}

func TestSizeMayChangeOnTheWay(t *testing.T) {
	var joined []byte
	for _, size := range []string{"96x64", "48x32"} {
		part, err := os.ReadFile(generate(t, clip+"-frames:v 5 -s "+size, "a.mjpeg"))
		check(t, err)
		joined = append(joined, part...)
	}
	path := filepath.Join(t.TempDir(), "a.mjpeg")
	check(t, os.WriteFile(path, joined, 0o666))
	got := readAll(open(t.Context(), path, 1))
	got.want(t, 10)
	if last := got.frames[9]; last.Index != 9 || got.pictures[9].Size() != image.Pt(96, 64) {
		t.Errorf("the last frame is %v of %v, want index 9 at the first frame's size", last, got.pictures[9].Size())
	}
}

func TestNameIsOnlyAName(t *testing.T) {
	data, err := os.ReadFile(generate(t, clip, "a.mp4"))
	check(t, err)
	t.Chdir(t.TempDir())
	for _, name := range []string{"-i.mp4", "pipe:0", "concat:a|b.mp4", "12:30 'é' %03d.mp4"} {
		if os.WriteFile(name, data, 0o666) == nil { // Windows allows only some
			readAll(open(t.Context(), name, 10)).want(t, 3)
		}
	}
}

func TestWhatIsNoVideo(t *testing.T) {
	readAll(open(t.Context(), generate(t, "-f lavfi -i sine=duration=0.1", "sound.mp4"), 1)).wantError(t, "no video stream")
	other := generate(t, clip, "other.mp4")
	readAll(open(t.Context(), other+"x", 1)).wantError(t, "cannot read the file")
	whole, err := os.ReadFile(other)
	check(t, err)
	for content, want := range map[string]string{
		"":                                       "the file is empty",
		string(whole[:len(whole)/2]):             "has no index",
		"ffconcat version 1.0\nfile other.mp4\n": "playlist",
	} {
		path := filepath.Join(filepath.Dir(other), "a.mp4")
		check(t, os.WriteFile(path, []byte(content), 0o666))
		readAll(open(t.Context(), path, 1)).wantError(t, want)
	}
}

func TestStreamIsReadOnlyByOpenStream(t *testing.T) {
	files := http.FileServer(http.Dir(filepath.Dir(generate(t, clip, "a.mkv"))))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		files.ServeHTTP(w, r)
	}))
	defer server.Close()
	t.Setenv("no_proxy", "*")

	readAll(open(t.Context(), server.URL+"/a.mkv", 1)).wantError(t, "cannot read the file")
	if requests.Load() != 0 {
		t.Error("Open made a request")
	}
	readAll(openStream(t.Context(), server.URL+"/a.mkv", 1)).want(t, 30)
	missing := readAll(openStream(t.Context(), strings.Replace(server.URL, "://", "://user:secret@", 1)+"/b.mkv", 1))
	missing.wantError(t, "404")
	if strings.Contains(missing.err.Error(), "secret") {
		t.Errorf("%q holds the password", missing.err)
	}
}

func TestBrokenStreamFailsAfterItsFrames(t *testing.T) {
	data, err := os.ReadFile(generate(t, clip, "a.mkv"))
	check(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data[:len(data)*2/3])
	}))
	defer server.Close()
	t.Setenv("no_proxy", "*")
	got := readAll(openStream(t.Context(), server.URL, 1))
	got.wantError(t, "cut off")
	if len(got.frames) == 0 {
		t.Error("no frames")
	}
}

func TestReaderStopsEarly(t *testing.T) {
	path := generate(t, clip, "a.mp4")
	ctx, cancel := context.WithCancel(t.Context())
	r, err := open(ctx, path, 1)
	cancel()
	if got := readAll(r, err); !errors.Is(got.err, context.Canceled) {
		t.Errorf("error %v after cancelling", got.err)
	}

	readAll(Options{MaxPixels: 96*64 - 1}.Open(t.Context(), path)).wantError(t, "96x64, above the limit")
}

func TestWithoutFFmpeg(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := open(t.Context(), "video_test.go", 1)
	if !errors.Is(err, ffmpeg.ErrMissing) || !strings.Contains(hint.Of(err), "install") {
		t.Errorf("error %v with hint %q", err, hint.Of(err))
	}
}
