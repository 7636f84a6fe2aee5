package video

import (
	"bytes"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
)

// content is [generate] for the file's bytes.
func content(t *testing.T, args, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(generate(t, args, name))
	check(t, err)
	return data
}

func fileOf(t *testing.T, name string, parts ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, slices.Concat(parts...), 0o666))
	return path
}

// serve starts a server, and returns its address.
func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	t.Setenv("no_proxy", "*")
	return server.URL
}

// chunked sends data with no length, and breaks the connection after it if cut is set.
func chunked(data []byte, cut bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(data)
		w.(http.Flusher).Flush()
		if cut {
			panic(http.ErrAbortHandler)
		}
	}
}

func TestJoinedPartsLoseNoFrame(t *testing.T) {
	for _, name := range []string{"a.ts", "a.m2ts"} {
		part := content(t, clip+"-f lavfi -i sine=duration=3", name)
		got := readAll(open(t.Context(), fileOf(t, name, part, part, part), 1))
		got.want(t, 90)
		if !slices.Equal(got.pictures[29].Pix, got.pictures[89].Pix) || got.frames[89].Time < 8.5 {
			t.Errorf("%s: the last frame, %v, differs from the first part's", name, got.frames[89])
		}
	}
	part := content(t, clip, "a.ts")
	readAll(openStream(t.Context(), serve(t, chunked(slices.Concat(part, part), false)), 1)).want(t, 60)
}

func TestAFrameThatFFmpegDropsAtAChangeIsReported(t *testing.T) {
	for _, c := range []struct{ name, codec, change string }{
		{"a.ts", "-c:v mpeg2video ", "-s 48x32"},
		{"a.ts", "-c:v mpeg2video -bf 2 ", "-flags +ildct"},
		{"a.ts", "-c:v mpeg4 -bf 2 ", "-s 48x32"},
		{"a.vob", "-c:v mpeg2video -bf 2 ", "-s 48x32"},
		{"a.m2v", "-bf 2 ", "-s 48x32"},
	} {
		path := fileOf(t, c.name, content(t, clip+c.codec, c.name), content(t, clip+c.codec+c.change, c.name))
		for _, stride := range []int{1, 7} {
			got := readAll(open(t.Context(), path, stride))
			if stride == 1 && len(got.frames) == 60 { // an ffmpeg that no longer drops it
				got.want(t, 60)
				break
			}
			got.wantError(t, "only 59 of the video's 60 frames")
		}
	}
}

func TestJoinedPartsThatLoseNoFrameAreNotReported(t *testing.T) {
	h264 := fileOf(t, "a.ts", content(t, clip+"-c:v libx264", "a.ts"), content(t, clip+"-c:v libx264 -s 48x32", "a.ts"))
	readAll(open(t.Context(), h264, 1)).want(t, 60)

	// A recording starts between key frames, and the B-frames after its first refer to what went before.
	part := content(t, clip+"-c:v mpeg2video -bf 2 -g 9 -q:v 2", "a.ts")
	recording := part[len(part)/tsPacket/3*tsPacket:]
	alone := len(readAll(open(t.Context(), fileOf(t, "a.ts", recording), 1)).frames)
	readAll(open(t.Context(), fileOf(t, "a.ts", recording, part), 1)).want(t, alone+30)
}

func TestLostPacketsAreNoJoin(t *testing.T) {
	whole := content(t, clip+"-q:v 2", "a.ts")
	middle := len(whole) / tsPacket / 2 * tsPacket
	holed := fileOf(t, "a.ts", whole[:middle], whole[middle+5*tsPacket:])
	if onlyJoins(holed, tsPacket) {
		t.Error("a hole is taken for a join")
	}
	readAll(open(t.Context(), holed, 1)).wantError(t, "damaged")
}

func TestStrideOutlastsAChangeOfSize(t *testing.T) {
	large, small := content(t, clip+"-frames:v 5", "a.mjpeg"), content(t, clip+"-frames:v 5 -s 48x32", "a.mjpeg")
	joined := slices.Concat(large, small, large)
	for _, got := range []reading{
		readAll(open(t.Context(), fileOf(t, "a.mjpeg", joined), 3)),
		readAll(openStream(t.Context(), serve(t, chunked(joined, false)), 3)),
	} {
		got.want(t, 5)
		for i, frame := range got.frames {
			if frame.Index != 3*i {
				t.Fatalf("the frames are %v", got.frames)
			}
		}
	}
}

func TestChunkedStreamThatIsCutFails(t *testing.T) {
	data := content(t, clip, "a.ts")
	for _, ranges := range []string{"none", "bytes"} {
		got := readAll(openStream(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Accept-Ranges", ranges)
			chunked(data[:len(data)/tsPacket/2*tsPacket], true)(w, r)
		}), 1))
		got.wantError(t, "cut off")
		if len(got.frames) < 5 {
			t.Errorf("only %d frames", len(got.frames))
		}
	}
}

func TestFileThatEndsWithinAPacketIsCutOff(t *testing.T) {
	data := content(t, clip, "a.ts")
	got := readAll(open(t.Context(), fileOf(t, "a.ts", data, data[:100]), 1))
	got.wantError(t, "in the middle of a packet")
	if len(got.frames) != 30 {
		t.Errorf("%d frames, want 30", len(got.frames))
	}
	readAll(open(t.Context(), fileOf(t, "padded.ts", data, make([]byte, 100)), 1)).want(t, 30)
}

func TestMissingSegmentOfAPlaylistFails(t *testing.T) {
	dir := filepath.Dir(generate(t, clip+"-g 10 -hls_time 1 -hls_list_size 0", "a.m3u8"))
	address := serve(t, http.FileServer(http.Dir(dir)).ServeHTTP)
	readAll(openStream(t.Context(), address+"/a.m3u8", 1)).want(t, 30)
	check(t, os.Remove(filepath.Join(dir, "a1.ts")))
	readAll(openStream(t.Context(), address+"/a.m3u8", 1)).wantError(t, "Failed to open segment")
	readAll(openStream(t.Context(), address+"/gone.jpg", 1)).wantError(t, "the server answered 404")
}

func TestMultipartStream(t *testing.T) {
	data := content(t, clip+"-f mpjpeg", "a")
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary=ffmpeg")
		chunked(data, false)(w, r)
	})
	readAll(openStream(t.Context(), address, 1)).want(t, 30)
}

func TestSnapshotIsAPicture(t *testing.T) {
	photo, err := os.ReadFile(testenv.Root("testdata", "photos", "shapes.jpg"))
	check(t, err)
	want, err := new(imageio.Decoder).Decode(t.Context(), photo)
	check(t, err)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		_, password, _ := r.BasicAuth()
		hash := func(s string) string { return fmt.Sprintf("%x", md5.Sum([]byte(s))) }
		switch {
		case r.URL.Path == "/basic" && password != "secret":
			w.Header().Set("WWW-Authenticate", `Basic realm="r"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/digest" && !strings.Contains(given, hash(hash("me:r:secret")+":n:"+hash("GET:/digest"))):
			if password != "" {
				t.Error("the password was sent in the clear")
			}
			w.Header().Set("WWW-Authenticate", `Digest realm="r", nonce="n"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			_, _ = w.Write(photo)
		}
	})
	testenv.Program(t, "ffmpeg")
	for _, path := range []string{"/snapshot.cgi", "/basic", "/digest"} {
		r, err := openStream(t.Context(), strings.Replace(address, "://", "://me:secret@", 1)+path, 1)
		got := readAll(r, err)
		got.want(t, 1)
		if !r.IsStill() || !bytes.Equal(got.pictures[0].Pix, want.Pix) {
			t.Errorf("%s does not give the file's pixels as a still picture", path)
		}
	}
	readAll(openStream(t.Context(), serve(t, chunked(photo[:len(photo)/2], true)), 1)).wantError(t, "closed before the end")
}

// dahua wraps raw H.264 frames, each of which starts with a delimiter, as Dahua's recorders do.
func dahua(h264 []byte) (file []byte) {
	delimiter := []byte("\x00\x00\x00\x01\x09")
	le := binary.LittleEndian
	for i, frame := range bytes.Split(h264, delimiter)[1:] {
		frame = slices.Concat(delimiter, frame)
		extension := []byte{0x80, 0, 96 / 8, 64 / 8, 0x81, 0, 8, 10} // the size; the codec and the rate
		length := uint32(24 + len(extension) + len(frame) + 8)
		file = le.AppendUint32(le.AppendUint32(append(file, "DHAV\xfd\x00\x00\x00"...), uint32(i)), length)
		file = le.AppendUint16(le.AppendUint32(file, 20<<26|1<<22|1<<17), uint16(100*i)) // the date, and milliseconds
		file = slices.Concat(file, []byte{byte(len(extension)), 0}, extension, frame, le.AppendUint32([]byte("dhav"), length))
	}
	return file
}

func TestCCTVAndDVDFiles(t *testing.T) {
	h264 := content(t, clip+"-g 1 -bsf:v h264_metadata=aud=insert -f h264", "a")
	for name, data := range map[string][]byte{
		"a.264": h264,
		"a.265": content(t, clip+"-x265-params log-level=none -preset ultrafast -f hevc", "a"),
		"a.VOB": content(t, clip+"-f vob", "a"),
		"a.dav": dahua(h264),
	} {
		t.Run(name, func(t *testing.T) {
			if !IsVideoName(name) {
				t.Error("not taken for a video")
			}
			got := readAll(open(t.Context(), fileOf(t, name, data), 1))
			got.want(t, 30)
			if span := got.frames[29].Time - got.frames[0].Time; math.Abs(span-2.9) > 0.11 {
				t.Errorf("the frames span %g s, want 2.9", span)
			}
		})
	}
}
