package examples

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"ortrun/internal/base/hint"
)

// faceFloor lies between the similarities that face embedders give one person and two.
const faceFloor = 0.4

// Options says when the answer is [Unknown].
type Options struct {
	Floor *float64 // if not nil, it replaces the one that follows from the examples
	Faces bool
}

// A Classifier is a linear layer on embeddings of length 1, and a floor on their similarity to the nearest example.
type Classifier struct {
	Names []string // the last is [Unknown]
	Floor float64
	Check Check
	Files []string // the examples
	// Warnings are for the caller to fill in, about the files that did not become examples.
	Warnings []string

	units   *mat.Dense // a row for each example
	weights *mat.Dense // a column for each class that has examples; they give logits
	bias    []float64
}

// Fit learns the classes by ridge regression. That is as accurate as logistic regression, and
// it also gives, at no cost, the answer that each example would get if it were left out.
func Fit(examples []Example, opts Options) (*Classifier, error) {
	c := &Classifier{}
	labels := c.number(examples)
	var err error
	c.units, err = unitRows(examples)
	if err != nil {
		return nil, err
	}
	nearest, acrossClasses := neighbours(c.units, labels)
	if err := c.chooseFloor(labels, nearest, acrossClasses, opts); err != nil {
		return nil, err
	}
	leftOut, err := c.regress(labels)
	if err != nil {
		return nil, err
	}
	scale := calibrate(leftOut, labels)
	c.weights.Scale(scale, c.weights)
	floats.Scale(scale, c.bias)
	leftOut.Scale(scale, leftOut)
	c.check(examples, labels, leftOut, nearest)
	return c, nil
}

// Sum returns a hash of all that the classifier's answers depend on.
func (c *Classifier) Sum() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %v %v", c.Names, c.Floor, c.bias)
	for _, m := range []*mat.Dense{c.units, c.weights} {
		_, _ = m.MarshalBinaryTo(hash) // a hash takes any write
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// number names the classes, and returns each example's.
func (c *Classifier) number(examples []Example) (labels []int) {
	for _, e := range examples {
		if e.Class != Unknown {
			c.Names = append(c.Names, e.Class)
		}
	}
	slices.Sort(c.Names)
	c.Names = append(slices.Compact(c.Names), Unknown)
	for _, e := range examples {
		c.Files = append(c.Files, e.Path)
		labels = append(labels, slices.Index(c.Names, e.Class))
	}
	return labels
}

func unitRows(examples []Example) (*mat.Dense, error) {
	width := len(examples[0].Embedding)
	if width == 0 || len(examples)*width > maxValues {
		return nil, fmt.Errorf("found %d examples of %d values each, expected 1 to %d values in all", len(examples), width, maxValues)
	}
	units := mat.NewDense(len(examples), width, nil)
	for i, e := range examples {
		if len(e.Embedding) != width {
			return nil, fmt.Errorf("the embedding of %s has %d values, and that of %s has %d", e.Path, len(e.Embedding), examples[0].Path, width)
		}
		row := units.RawRowView(i)
		for k, v := range e.Embedding {
			row[k] = float64(v)
		}
		length := floats.Norm(row, 2)
		if length == 0 {
			return nil, fmt.Errorf("the embedding of %s has only zeros", e.Path)
		}
		floats.Scale(1/length, row)
	}
	return units, nil
}

// neighbours returns each example's similarity to the nearest other one, and the mean
// similarity of two from different classes, which is NaN if there is only one class.
func neighbours(units *mat.Dense, labels []int) (nearest []float64, acrossClasses float64) {
	nearest = slices.Repeat([]float64{-1}, len(labels))
	var sum, pairs float64
	for i := range labels {
		for j := range i {
			similarity := floats.Dot(units.RawRowView(i), units.RawRowView(j))
			nearest[i], nearest[j] = max(nearest[i], similarity), max(nearest[j], similarity)
			if labels[i] != labels[j] {
				sum += similarity
				pairs++
			}
		}
	}
	return nearest, sum / pairs
}

// sizes returns the number of examples of each class, up to the last that has any.
func sizes(labels []int) []float64 {
	counts := make([]float64, slices.Max(labels)+1)
	for _, label := range labels {
		counts[label]++
	}
	return counts
}

// chooseFloor goes halfway from the example that is furthest from all others to what pictures of
// different classes have in common. So tight classes get a high floor, and varied ones a low one.
func (c *Classifier) chooseFloor(labels []int, nearest []float64, acrossClasses float64, opts Options) error {
	counts := sizes(labels)
	c.Floor = -1
	if len(counts) > 1 && slices.Max(counts) > 1 { // single examples show nothing of how far a class reaches
		loneliest := slices.Min(nearest)
		c.Floor = math.Floor(100*min(loneliest, (loneliest+acrossClasses)/2)) / 100
	}
	switch {
	case len(c.Names) == 1:
		return errors.New("there is no class but " + Unknown)
	case opts.Floor != nil:
		c.Floor = *opts.Floor
	case opts.Faces:
		c.Floor = max(c.Floor, faceFloor)
	case len(counts) == 1:
		err := fmt.Errorf("the only class is %s, so every picture would get that name", c.Names[0])
		return hint.With(err, "add other pictures in a folder called %s, or give --unknown-below", Unknown)
	}
	return nil
}

// regress finds the weights that best give 1 for an example's own class and 0 for the others.
// Each class counts the same, however many examples it has. It returns, in a row for each
// example, the scores that it gets from a fit without it.
func (c *Classifier) regress(labels []int) (leftOut *mat.Dense, err error) {
	counts := sizes(labels)
	n, width := c.units.Dims()
	share := 1 / float64(len(counts)) // the mean of each column of targets

	// With centred rows, each scaled by the root of its weight, this is plain ridge regression.
	weights := make([]float64, n)
	centre := make([]float64, width)
	for i, label := range labels {
		weights[i] = float64(n) * share / counts[label]
		floats.AddScaled(centre, weights[i]/float64(n), c.units.RawRowView(i))
	}
	rows := mat.DenseCopyOf(c.units)
	targets := mat.NewDense(n, len(counts), nil)
	for i, label := range labels {
		floats.Sub(rows.RawRowView(i), centre)
		floats.Scale(math.Sqrt(weights[i]), rows.RawRowView(i))
		targets.Set(i, label, 1)
		floats.AddConst(-share, targets.RawRowView(i))
		floats.Scale(math.Sqrt(weights[i]), targets.RawRowView(i))
	}
	inverse, err := ridgeInverse(rows, penalty(rows))
	if err != nil {
		return nil, err
	}
	c.weights = new(mat.Dense)
	c.weights.Mul(inverse.T(), targets)
	for class := range counts {
		c.bias = append(c.bias, share-mat.Dot(c.weights.ColView(class), mat.NewVecDense(width, centre)))
	}

	// Without an example, its error grows by 1/(1-h), where h is its own part in its score.
	leftOut = new(mat.Dense)
	leftOut.Mul(c.units, c.weights)
	for i, label := range labels {
		own := weights[i]/float64(n) + floats.Dot(inverse.RawRowView(i), rows.RawRowView(i))
		scores := leftOut.RawRowView(i)
		floats.Add(scores, c.bias)
		scores[label]--
		floats.Scale(1/max(1-own, 1e-9), scores)
		scores[label]++
	}
	return leftOut, nil
}

// penalty is the examples' variance, which suits models whose embeddings are all much alike as well as others.
func penalty(rows *mat.Dense) float64 {
	n, _ := rows.Dims()
	length := mat.Norm(rows, 2)
	return max(length*length/float64(n), 1e-6)
}

// ridgeInverse returns (XXᵀ + λI)⁻¹X, which equals X(XᵀX + λI)⁻¹. It solves the smaller system.
func ridgeInverse(x *mat.Dense, lambda float64) (*mat.Dense, error) {
	n, width := x.Dims()
	var wide mat.Matrix = x
	if n > width {
		wide = x.T()
	}
	var product mat.SymDense
	product.SymOuterK(1, wide)
	for i := range min(n, width) {
		product.SetSym(i, i, product.At(i, i)+lambda)
	}
	var factors mat.Cholesky
	var solved mat.Dense
	if !factors.Factorize(&product) || factors.SolveTo(&solved, wide) != nil {
		return nil, errors.New("no classifier can be fitted to the examples' embeddings")
	}
	if n > width {
		return mat.DenseCopyOf(solved.T()), nil
	}
	return &solved, nil
}

// calibrate returns the factor that turns scores into logits. It is the one at which the confidences
// best foretell the examples that were left out, with Platt's allowance for there being few of them.
func calibrate(leftOut *mat.Dense, labels []int) float64 {
	const least, most = 5, 40 // below the least, even an example itself would get a low confidence
	counts := sizes(labels)
	doubt := 1 / float64(len(labels)+2)
	best, lowest := float64(least), math.Inf(1)
	logits := make([]float64, len(counts))
	for scale := float64(least); scale <= most; scale *= 1.1 {
		loss := 0.0
		for i, label := range labels {
			if counts[label] < 2 {
				continue
			}
			floats.ScaleTo(logits, scale, leftOut.RawRowView(i))
			loss += floats.LogSumExp(logits) - (1-doubt)*logits[label] - doubt*floats.Sum(logits)/float64(len(logits))
		}
		if loss < lowest {
			best, lowest = scale, loss
		}
	}
	return best
}
