package examples

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// clusters returns examples that lie around an axis for each class.
func clusters(random *rand.Rand, width int, noise float64, counts ...int) (examples []Example) {
	for class, count := range counts {
		for i := range count {
			e := Example{Path: fmt.Sprint(class, "/", i), Class: fmt.Sprint(class), Embedding: make([]float32, width)}
			for k := range e.Embedding {
				e.Embedding[k] = float32(random.NormFloat64() * noise / math.Sqrt(float64(width)))
			}
			e.Embedding[class]++
			examples = append(examples, e)
		}
	}
	return examples
}

// The reference solves the normal equations without the example, with a column of ones for the bias.
func TestLeftOutScoresAreThoseOfAFitWithoutTheExample(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{4, 13, 40} { // fewer values than examples, as many, and more
		examples := clusters(random, width, 1, 2, 7, 4)
		c := &Classifier{}
		labels := c.number(examples)
		c.units, _ = unitRows(examples)
		got, err := c.regress(labels)
		if err != nil {
			t.Fatal(err)
		}
		n, counts := len(labels), sizes(labels)
		x, weighted, y := mat.NewDense(n, width+1, nil), mat.NewDense(n, width+1, nil), mat.NewDense(n, 3, nil)
		centre := mat.NewVecDense(width, nil)
		for i, label := range labels {
			x.SetRow(i, append(slices.Clone(c.units.RawRowView(i)), 1))
			y.Set(i, label, 1)
			centre.AddScaledVec(centre, 1/(3*counts[label]), c.units.RowView(i))
		}
		variance := 1 - mat.Dot(centre, centre)
		for out := range labels {
			weighted.Apply(func(i, _ int, v float64) float64 { return v * float64(n) / (3 * counts[labels[i]]) }, x)
			clear(weighted.RawRowView(out))
			var left, right, solution, want mat.Dense
			left.Mul(weighted.T(), x)
			for k := range width {
				left.Set(k, k, left.At(k, k)+variance)
			}
			right.Mul(weighted.T(), y)
			if err := solution.Solve(&left, &right); err != nil {
				t.Fatal(err)
			}
			want.Mul(x.Slice(out, out+1, 0, width+1), &solution)
			if !mat.EqualApprox(got.RowView(out), want.RowView(0), 1e-9) {
				t.Errorf("width %d, example %d: got %v, want %v", width, out, got.RawRowView(out), want.RawRowView(0))
			}
		}
	}
}

func TestOnlyTheMisplacedExampleIsNamed(t *testing.T) {
	for seed := range uint64(20) {
		examples := clusters(rand.New(rand.NewPCG(seed, 0)), 64, 0.7, 8, 12, 6, 1)
		examples[3].Class = "2"
		c, err := Fit(examples, Options{})
		if err != nil {
			t.Fatal(err)
		}
		check := c.Check
		if check.Tried != 26 || check.Right != 25 || len(check.Suspects) != 1 || check.Suspects[0].Path != "0/3" || check.Suspects[0].LooksLike != "0" {
			t.Errorf("seed %d: %+v", seed, check)
		}
	}
}

func TestTheFloorFollowsTheExamples(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range []struct {
		name     string
		examples []Example
		opts     Options
		from, to float64
	}{
		{"tight classes", clusters(random, 256, 0.2, 5, 5), Options{}, 0.4, 0.55},
		{"varied classes", clusters(random, 256, 2, 5, 5), Options{}, 0, 0.2},
		{"single examples", clusters(random, 256, 0.2, 1, 1), Options{}, -1, -1},
		{"one face", clusters(random, 256, 0.2, 1), Options{Faces: true}, faceFloor, faceFloor},
		{"the user's", clusters(random, 256, 0.2, 3), Options{Faces: true, Floor: new(0.1)}, 0.1, 0.1},
		{"equal examples", clusters(random, 256, 0, 2, 2), Options{}, 0.5, 0.5},
	} {
		got, err := Fit(c.examples, c.opts)
		if err != nil || got.Floor < c.from || got.Floor > c.to || math.IsNaN(mat.Sum(got.weights)) {
			t.Errorf("%s: got %+v and %v, want a floor from %g to %g", c.name, got, err, c.from, c.to)
		}
	}
	if _, err := Fit(clusters(random, 8, 0.2, 3), Options{}); err == nil {
		t.Error("one class with no floor is accepted")
	}
}
