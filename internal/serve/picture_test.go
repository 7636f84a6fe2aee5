package serve

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
)

// loadMatte loads a model for which whatever is bright is the subject.
func loadMatte(t testing.TB) Model {
	b := onnxtest.New().Input("images", onnx.Float32, 1, 1, 32, 32).Output("matte", onnx.Float32, 1, 1, 32, 32).
		Node("Identity", "images", "matte")
	return loadMock(t, "matte", b, plainPixels("matte"))
}

func plainPixels(task result.Task) family.Overrides {
	return family.Overrides{
		Task: task, Resize: "stretch", Scale: 255, Mean: &family.Triple{}, Std: &family.Triple{1, 1, 1}, BGR: new(false),
	}
}

func blankPNG(width, height int) []byte {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		panic(err)
	}
	return file.Bytes()
}

func TestAPictureComesInTheFormatThatSuitsIt(t *testing.T) {
	s := start(t, nil, loadMatte(t))
	shapes := photo("shapes.jpg")
	for _, c := range []struct {
		query   string
		file    []byte
		format  string
		objects string
	}{
		{"picture=annotated", shapes, "jpeg", "6"},
		{"picture=annotated&format=png&classes=circle", shapes, "png", "2"},
		{"picture=annotated", blankPNG(64, 48), "png", "0"},
		{"picture=blurred&conf=0.9&max_det=1", shapes, "jpeg", "6"}, // no limit leaves an object clear
		{"model=matte&picture=map&format=jpg", shapes, "png", ""},
		{"model=matte&picture=cutout", shapes, "png", ""},
	} {
		a := s.ask("POST /v1/infer?"+c.query, raw(c.file))
		got, format, err := image.DecodeConfig(strings.NewReader(a.body))
		want, _, _ := image.DecodeConfig(bytes.NewReader(c.file))
		if err != nil || format != c.format || got.Width != want.Width || got.Height != want.Height {
			t.Errorf("%s: got a %s of %dx%d, %v: %.100q", c.query, format, got.Width, got.Height, err, a.body)
		}
		if a.header.Get("Content-Type") != "image/"+c.format || a.header.Get("Ortrun-Objects") != c.objects {
			t.Errorf("%s: the headers are %v", c.query, a.header)
		}
	}
}

func TestABlurredPictureSaysThatNothingWasHidden(t *testing.T) {
	s := start(t, nil)
	a := s.ask("POST /v1/infer?picture=blurred&conf=1&source=caf%C3%A9%0D%0AX:1", raw(blankPNG(64, 48)))
	warning := a.header.Get("Ortrun-Warning")
	if a.header.Get("Ortrun-Objects") != "0" || !strings.Contains(warning, "nothing to hide") || !strings.Contains(warning, `caf\u00e9\r\nX:1`) {
		t.Errorf("the headers are %v", a.header)
	}
}

func TestAPictureThatCannotBeMadeIsRefused(t *testing.T) {
	s := start(t, nil, loadMatte(t))
	for query, cause := range map[string]string{
		"picture=map":                      "the task of demo is detect, so expected one of annotated, blurred",
		"picture=":                         "expected one of annotated, blurred",
		"model=matte&picture=blurred":      "expected one of annotated, map, cutout",
		"picture=blurred&picture=map":      "more than once",
		"picture=annotated&format=gif":     "expected jpg or png",
		"format=png":                       "needs the parameter picture",
		"picture=annotated&background=xyz": "expected a colour",
	} {
		s.expect(s.ask("POST /v1/infer?"+query, raw(photo("shapes.jpg"))), 400, cause)
	}
}

func TestPicturesKeepToTheLimitsOfMemory(t *testing.T) {
	doubling := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Output("large", onnx.Float32, 1, 3, 64, 64).
		Node("Concat", "images images", "wide", "axis", 3).Node("Concat", "wide wide", "large", "axis", 2)
	s := start(t, func(o *Options) { o.MaxPixels = 40_000 }, loadMock(t, "double", doubling, plainPixels("image")))
	s.expect(s.ask("POST /v1/infer?model=double&picture=annotated", raw(blankPNG(100, 100))), 200, "PNG")
	s.expect(s.ask("POST /v1/infer?model=double&picture=annotated", raw(blankPNG(101, 100))), 413, "101x100")

	// This leaves room for the upload, and not for its picture, which is far larger as a PNG.
	s = start(t, nil)
	shapes := photo("shapes.jpg")
	var others account
	s.bodies.take(&others, s.bodies.room()-int64(len(shapes)), true)
	defer s.bodies.release(&others)
	s.expect(s.ask("POST /v1/infer?picture=annotated&format=png", raw(shapes)), 503, "as it has room for")
	s.expect(s.ask("POST /v1/infer", raw(shapes)), 200, "circle")
}

func TestAVeryThinPictureIsRefusedFromItsHeader(t *testing.T) {
	s := start(t, nil)
	s.expect(s.ask("POST /v1/infer", raw(blankPNG(3_000_000, 1))), 413, "on each side")
	s.expect(s.ask("POST /v1/vision/detection", form(one(blankPNG(1, 400_000)))), 413, "on each side")
}
