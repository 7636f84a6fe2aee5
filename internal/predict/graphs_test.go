package predict

import (
	"context"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
	"ortrun/internal/session/ortlib/ortlibtest"
)

// graph builds a model that gives fixed values, so a trace of it shows nothing.
type graph struct {
	*onnxtest.Builder
	count int
}

func newGraph() *graph {
	return &graph{Builder: onnxtest.New().Input("x", onnx.Float32, 1, 3, 64, 64)}
}

// op adds a node, and returns the name of its value.
func (g *graph) op(operator, inputs string, attributes ...any) string {
	g.count++
	name := fmt.Sprint("v", g.count)
	g.Node(operator, inputs, name, attributes...)
	return name
}

func (g *graph) constant(values any, shape ...int) string {
	g.count++
	name := fmt.Sprint("c", g.count)
	g.Const(name, values, shape...)
	return name
}

// layer returns rows by len(blank) values: blank in every row but the given ones.
func (g *graph) layer(rows int, blank []float32, set map[int][]float32) string {
	values := slices.Repeat(blank, rows)
	for row, fields := range set {
		copy(values[row*len(blank):], fields)
	}
	return g.constant(values, 1, rows, len(blank))
}

// row is layer with one row set.
func (g *graph) row(rows, at int, fields ...float32) string {
	return g.layer(rows, make([]float32, len(fields)), map[int][]float32{at: fields})
}

// scores returns the sigmoid of logits that are very low but in one row.
func (g *graph) scores(rows, at int, logits ...float32) string {
	return g.op("Sigmoid", g.layer(rows, slices.Repeat([]float32{-20}, len(logits)), map[int][]float32{at: logits}))
}

func (g *graph) join(values ...string) string {
	return g.op("Concat", strings.Join(values, " "), "axis", 2)
}

func (g *graph) turned(value string) string { return g.op("Transpose", value, "perm", []int{0, 2, 1}) }

func (g *graph) gives(value, name string, elem onnx.ElemType, dims ...any) *graph {
	g.Node("Cast", value, name, "to", int(elem)).Output(name, elem, dims...)
	return g
}

func (g *graph) table(value string, rows, fields int) *graph {
	return g.gives(value, "out", onnx.Float32, 1, rows, fields)
}

// open readies the model at path with no flags but those given.
func open(t testing.TB, path string, flags family.Overrides, opts Options) *Predictor {
	t.Helper()
	opts.Model, opts.Overrides, opts.Library.Path = path, flags, ortlibtest.Library(t)
	p, err := Load(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func records(t testing.TB, p *Predictor, paths ...string) (all []*result.Record) {
	t.Helper()
	err := p.Stream(context.Background(), source.Walk(source.Options{Args: paths}), func(o *Output) error {
		all = append(all, o.Record)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// photo saves a picture of one colour.
func photo(t testing.TB, size image.Point, rgb ...uint8) string {
	img := imageio.New(size.X, size.Y)
	copy(img.Pix, slices.Repeat(rgb, size.X*size.Y))
	path := filepath.Join(t.TempDir(), "photo.png")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := imageio.Encode(file, img, ".png"); err != nil {
		t.Fatal(err)
	}
	return path
}

func beside(t testing.TB, model, name, content string) {
	if err := atomicfile.WriteBytes(filepath.Join(filepath.Dir(model), name), []byte(content)); err != nil {
		t.Fatal(err)
	}
}
