package video

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
)

// A copy is a video that was read and written again.
type videoCopy struct {
	reading
	description string // what ffmpeg says of it
	leftOut     string
}

func copied(t *testing.T, from string, opts WriterOptions) videoCopy {
	t.Helper()
	original := readAll(open(t.Context(), from, 1))
	opts.Original = original.original
	path := filepath.Join(t.TempDir(), "copy"+opts.Original.CopyExt())
	w, err := opts.Create(t.Context(), path)
	check(t, err)
	for i, img := range original.pictures {
		check(t, w.Write(img, original.frames[i]))
	}
	check(t, w.Close())
	if files, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*")); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
	got := readAll(open(t.Context(), path, 1))
	got.want(t, len(original.frames))
	for i, frame := range got.frames {
		if got.pictures[i].Size() != image.Pt(96, 64) || math.Abs(frame.Time-original.frames[i].Time) > 0.03 {
			t.Fatalf("frame %v of %v, want %v", frame, got.pictures[i].Size(), original.frames[i])
		}
	}
	description, _ := exec.Command("ffmpeg", "-hide_banner", "-i", path).CombinedOutput() // it fails for want of an output
	return videoCopy{got, string(description), strings.Join(w.LeftOut(), "; ")}
}

func (c videoCopy) says(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		unwanted, isUnwanted := strings.CutPrefix(part, "not ")
		if strings.Contains(c.description, unwanted) == isUnwanted {
			t.Errorf("want %q in\n%s", part, c.description)
		}
	}
}

func TestPixelsKeepTheirShape(t *testing.T) {
	copied(t, generate(t, clip+"-vf setsar=64/45", "a.mp4"), WriterOptions{}).says(t, "SAR 64:45", " 10 fps", "00:00:03.00")
}

func TestSoundAndTimeOfCaptureAreKeptAndOtherMetadataIsNot(t *testing.T) {
	const late = "-f lavfi -i sine=duration=2 -itsoffset 0.5 -f lavfi -i testsrc2=size=96x64:rate=30000/1001:duration=1 "
	const tags = "-metadata location=+48.85+002.35/ -metadata title=Home -metadata creation_time=2024-05-06T07:08:09Z -metadata:s:a language=fra "
	silent := generate(t, clip+tags, "a.mp4")
	program, err := ffmpeg.Find(t.Context(), "the test")
	check(t, err)
	from := generate(t, late+tags+"-c:a pcm_alaw "+strings.Join(program.EveryFrame(), " "), "a.mov")
	copied(t, from, WriterOptions{}).says(t, "(fra): Audio: aac", "29.97 fps", "2024-05-06T07:08:09", "not 48.85", "not Home")
	copied(t, from, WriterOptions{Undated: true}).says(t, "Audio: aac", "not 2024-")

	got := copied(t, silent, WriterOptions{})
	if want := (imageio.CaptureTime{Clock: "2024:05:06 07:08:11", Fraction: "500", Zone: "+00:00"}); got.pictures[25].Metadata.Captured != want {
		t.Errorf("frame 25 was taken at %v", got.pictures[25].Metadata.Captured)
	}
}

func TestASoundTrackThatCannotBeDecodedIsLeftOut(t *testing.T) {
	data := content(t, clip+"-f lavfi -i sine=duration=3 -map 0 -map 1 -map 1 -c:a:0 pcm_alaw -c:a:1 aac", "a.mov")
	at := bytes.LastIndex(data, []byte("alaw"))
	got := copied(t, fileOf(t, "a.mov", data[:at], []byte("apac"), data[at+4:]), WriterOptions{})
	got.says(t, "Audio: aac", "not Stream #0:2")
	if got.leftOut != "sound track 1, which ffmpeg cannot decode" {
		t.Errorf("left out: %q", got.leftOut)
	}
}

func TestOtherStreamsAreNamed(t *testing.T) {
	subtitles := fileOf(t, "a.srt", []byte("1\n00:00:00,500 --> 00:00:01,500\nHello\n"))
	got := copied(t, generate(t, clip+"-i "+subtitles+" -map 0 -map 0 -map 1", "a.mkv"), WriterOptions{})
	if got.leftOut != "1 subtitle track; 1 further video stream" {
		t.Errorf("left out: %q", got.leftOut)
	}
}

func TestHDRKeepsItsTagsAndItsValues(t *testing.T) {
	for _, curve := range []string{"arib-std-b67", "smpte2084"} {
		from := generate(t, "-f lavfi -i color=0xc85032:size=96x64:duration=0.2 -vf scale=out_color_matrix=bt2020,format=yuv420p10le,"+
			"setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc="+curve+" -c:v ffv1", "a.mkv")
		got := copied(t, from, WriterOptions{})
		got.says(t, "bt2020nc/bt2020/"+curve)
		for c, want := range readAll(open(t.Context(), from, 1)).pictures[0].Pix[:3] {
			if v := got.pictures[0].Pix[c]; math.Abs(float64(v)-float64(want)) > 3 {
				t.Errorf("%s: channel %d is %d, want %d", curve, c, v, want)
			}
		}
	}
}

// erased is red frames whose right half is transparent.
const erased = "-f lavfi -i color=red:size=96x64:rate=5:duration=1,format=rgba,geq=r=255:g=40*N:b=0:a=255*lt(X\\,48) "

func TestAnAnimationStaysOne(t *testing.T) {
	for name, options := range map[string]string{
		"a.gif":  "-vf split[a][b];[a]palettegen[p];[b][p]paletteuse -loop 2 -final_delay 70",
		"a.apng": "-plays 3 -final_delay 0.7",
	} {
		from := generate(t, erased+options, name)
		original, got := readAll(open(t.Context(), from, 1)), copied(t, from, WriterOptions{})
		got.want(t, 5)
		if a := *got.original.animation; a != *original.original.animation || a.plays != 3 || a.lastDuration.Seconds() != 0.7 {
			t.Errorf("%s: the copy is %+v", name, a)
		}
		for i, img := range got.pictures {
			if img.Alpha == nil || !slices.Equal(img.NRGBA().Pix, original.pictures[i].NRGBA().Pix) {
				t.Errorf("%s: frame %d differs", name, i)
			}
		}
	}
}

func TestAnAnimatedPNGKeepsItsProfileAndItsTime(t *testing.T) {
	from := generate(t, erased, "a.apng")
	photo, err := new(imageio.Decoder).ReadFile(t.Context(), testenv.Root("internal", "media", "imageio", "testdata", "pillow", "photo.jpg"))
	check(t, err)
	data, err := os.ReadFile(from)
	check(t, err)
	check(t, os.WriteFile(from, photo.Metadata.AddToPNG(data), 0o666))

	got := copied(t, from, WriterOptions{}).pictures[0].Metadata
	if got.Profile == nil || !bytes.Equal(got.Profile, photo.Metadata.Profile) || got.Captured.Clock == "" {
		t.Errorf("the copy has a profile of %d bytes, and the time %v", len(got.Profile), got.Captured)
	}
	if undated := copied(t, from, WriterOptions{Undated: true}).pictures[0].Metadata; undated.Captured.Clock != "" {
		t.Errorf("the undated copy has the time %v", undated.Captured)
	}
}

func TestNoFrameOfAGIFShowsInTheNext(t *testing.T) {
	colours := color.Palette{color.Transparent, color.Black, color.White, color.RGBA{R: 255, A: 255}}
	var animation gif.GIF
	for _, halves := range [][2]uint8{{1, 3}, {2, 2}, {3, 2}, {0, 1}, {2, 0}} {
		frame := image.NewPaletted(image.Rect(0, 0, 96, 64), colours)
		for i := range frame.Pix {
			frame.Pix[i] = halves[i%96/48]
		}
		animation.Image = append(animation.Image, frame)
		animation.Delay = append(animation.Delay, 20)
		animation.Disposal = append(animation.Disposal, gif.DisposalBackground)
	}
	var file bytes.Buffer
	check(t, gif.EncodeAll(&file, &animation))
	from := filepath.Join(t.TempDir(), "a.gif")
	check(t, os.WriteFile(from, file.Bytes(), 0o666))

	original := readAll(open(t.Context(), from, 1))
	for i, img := range copied(t, from, WriterOptions{}).pictures {
		if !slices.Equal(img.NRGBA().Pix, original.pictures[i].NRGBA().Pix) {
			t.Errorf("frame %d differs", i)
		}
	}
}

func TestWhatAVideosAlphaHidesStaysHidden(t *testing.T) {
	for name, codec := range map[string]string{"a.mov": "-c:v qtrle", "a.webm": "-pix_fmt yuva420p -c:v libvpx-vp9"} {
		got := copied(t, generate(t, erased+codec, name), WriterOptions{})
		if row := got.pictures[4].Row(30); row[3*10+2] > 20 || row[3*80+2] < 235 {
			t.Errorf("%s: the halves are %v and %v, want orange and white", name, row[3*10:][:3], row[3*80:][:3])
		}
		if got.leftOut != "its transparency" {
			t.Errorf("%s: the copy is said to lack %q", name, got.leftOut)
		}
	}
}

func TestAVideosUnusedAlphaIsIgnored(t *testing.T) {
	got := readAll(open(t.Context(), generate(t, erased+"-vf lut=a=0 -c:v qtrle", "a.mov"), 1))
	got.want(t, 5)
	if pixel := got.pictures[0].Pix[:3]; !slices.Equal(pixel, []uint8{255, 0, 0}) {
		t.Errorf("the first pixel is %v", pixel)
	}
}
