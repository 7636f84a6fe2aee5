package diff

import (
	"fmt"
	"image"
	"math"
	"slices"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// comparer compares the answers of one task. size is that of the picture.
type comparer struct {
	unit    string // what each of its pairs is
	compare func(o Options, want, got *result.Record, size image.Point) ([]pair, error)
}

// comparers is filled in init, because a detection's "then" leads back to it.
var comparers map[result.Task]comparer

func init() {
	detections := comparer{"detection", Options.pairDetections}
	comparers = map[result.Task]comparer{
		result.Detect:    detections,
		result.Segment:   detections,
		result.Pose:      detections,
		result.OBB:       detections,
		result.Classify:  {"class", Options.pairClasses},
		result.Semantic:  {"area", Options.pairAreas},
		result.Depth:     {"depth map", Options.compareDepths},
		result.Matte:     {"matte", Options.compareMattes},
		result.Image:     {"picture size", Options.comparePictures},
		result.Embed:     {"embedding", Options.compareEmbeddings},
		result.Text:      {"text", Options.compareTexts},
		result.Landmarks: {"landmark set", Options.compareLandmarks},
		result.Values:    {"value list", Options.compareValues},
	}
}

// compareAnswers compares what two models said, about a whole image or about a crop.
func (o Options) compareAnswers(want, got *result.Record, size image.Point) ([]pair, error) {
	was, is := want.Kind(), got.Kind()
	switch {
	case want.Error != "" && got.Error != "":
		return nil, nil
	case got.Error != "":
		return wholeImage(ChangedImage, "now fails: %s", got.Error)
	case want.Error != "":
		return wholeImage(ChangedImage, "no longer fails: %s", want.Error)
	case was != is && (!was.HasBoxes() || !is.HasBoxes()): // boxes compare with boxes, whatever else they have
		return wholeImage(ChangedImage, "the task was %s, is %s", was, is)
	case was == "":
		return nil, nil
	}
	return comparers[was].compare(o, want, got, size)
}

// classKey is a class without its confidence.
func classKey(l result.Label) result.Label { return result.Label{Name: l.Name, Class: l.Class} }

// ranking holds classes as detections with no box, by falling confidence.
type ranking struct {
	list    []result.Detection
	byClass map[result.Label]*result.Detection
}

func newRanking(labels []result.Label) ranking {
	list := make([]result.Detection, len(labels))
	for i, l := range labels {
		list[i].Label = l
	}
	r := ranking{sorted(list), make(map[result.Label]*result.Detection, len(list))}
	for i := range slices.Backward(r.list) {
		r.byClass[classKey(r.list[i].Label)] = &r.list[i]
	}
	return r
}

func (r ranking) twin(d *result.Detection) *result.Detection { return r.byClass[classKey(d.Label)] }

// pairClasses compares two rankings. Classes within the tolerance of each other
// may change places, and so drop off the end of a list.
func (o Options) pairClasses(wantRecord, gotRecord *result.Record, _ image.Point) (pairs []pair, _ error) {
	want, got := newRanking(wantRecord.Classes), newRanking(gotRecord.Classes)
	cutOff := func(r ranking, d *result.Detection) bool {
		return len(r.list) > 0 && d.Confidence <= r.list[len(r.list)-1].Confidence+o.Score+slack
	}
	holds := func(r ranking, d *result.Detection) bool {
		twin := r.twin(d)
		return twin != nil && o.close(twin.Confidence, d.Confidence)
	}
	// A change of the first class says it all, unless the two were a near tie.
	if len(want.list) > 0 && len(got.list) > 0 {
		was, is := &want.list[0], &got.list[0]
		if !sameClass(was.Label, is.Label) && (!holds(got, was) || !holds(want, is)) {
			return []pair{o.judge(was, is, image.Point{})}, nil
		}
	}
	for i := range want.list {
		d := &want.list[i]
		twin := got.twin(d)
		if twin != nil {
			pairs = append(pairs, o.judge(d, twin, image.Point{}))
		} else {
			pairs = append(pairs, alone(d, nil, cutOff(got, d)))
		}
	}
	for j := range got.list {
		d := &got.list[j]
		if want.twin(d) == nil {
			pairs = append(pairs, alone(nil, d, cutOff(want, d)))
		}
	}
	return pairs, nil
}

// pairAreas compares the share of the picture that each class covers. A class that
// covers no more than the tolerance may come and go.
func (o Options) pairAreas(want, got *result.Record, _ image.Point) (pairs []pair, _ error) {
	key := func(a result.Area) result.Label { return result.Label{Name: a.Name, Class: a.Class} }
	shares := func(areas []result.Area) map[result.Label]float64 {
		byClass := make(map[result.Label]float64, len(areas))
		for _, a := range areas {
			byClass[key(a)] = a.Share
		}
		return byClass
	}
	describe := func(a result.Area) string { return fmt.Sprintf("%s on %.2f%% of the picture", a.Name, 100*a.Share) }
	oneSided := func(kind Kind, a result.Area) pair {
		if o.close(a.Share, 0) {
			kind = borderline
		}
		return pair{kind: kind, detail: describe(a)}
	}
	wantShares, gotShares := shares(want.Areas), shares(got.Areas)
	for _, a := range want.Areas {
		share, ok := gotShares[key(a)]
		switch {
		case !ok:
			pairs = append(pairs, oneSided(Missing, a))
		case o.close(a.Share, share):
			pairs = append(pairs, pair{kind: same})
		default:
			pairs = append(pairs, pair{kind: Changed, detail: fmt.Sprintf("%s: covers %.2f%%", describe(a), 100*share)})
		}
	}
	for _, a := range got.Areas {
		if _, ok := wantShares[key(a)]; !ok {
			pairs = append(pairs, oneSided(New, a))
		}
	}
	return pairs, nil
}

// compareDepths takes the tolerance as a share of the map's range, as depth has no fixed unit.
func (o Options) compareDepths(want, got *result.Record, _ image.Point) ([]pair, error) {
	low, high := float64(want.Map.Min), float64(want.Map.Max)
	const floatRounding = 1e-6 // of the values themselves, for a map that is flat
	return compareMaps(want.Map, got.Map, o.Score*(high-low)+floatRounding*math.Abs(high))
}

func (o Options) compareMattes(want, got *result.Record, _ image.Point) ([]pair, error) {
	return compareMaps(want.Map, got.Map, o.Score+slack)
}

func compareMaps(want, got *result.Map, tolerance float64) ([]pair, error) {
	var c changes
	check := func(name string, was, is float32) {
		if math.Abs(float64(was)-float64(is)) > tolerance {
			c.add(Changed, "the map's %s was %.5g, is %.5g", name, was, is)
		}
	}
	check("min", want.Min, got.Min)
	check("max", want.Max, got.Max)
	check("mean", want.Mean, got.Mean)
	return c.pairs()
}

func (Options) comparePictures(want, got *result.Record, _ image.Point) ([]pair, error) {
	var c changes
	was, is := want.Output, got.Output
	if was.Width != is.Width || was.Height != is.Height {
		c.add(Changed, "the new picture was %dx%d, is %dx%d", was.Width, was.Height, is.Width, is.Height)
	}
	return c.pairs()
}

// compareEmbeddings compares the direction and the length, since a vector that is
// no longer normalised spoils a search by dot product.
func (o Options) compareEmbeddings(want, got *result.Record, _ image.Point) ([]pair, error) {
	var c changes
	if len(want.Embedding) != len(got.Embedding) {
		c.add(Changed, "the embedding had %s, has %d", text.Count(len(want.Embedding), "value"), len(got.Embedding))
		return c.pairs()
	}
	was, is := math.Sqrt(dot(want.Embedding, want.Embedding)), math.Sqrt(dot(got.Embedding, got.Embedding))
	if was > 0 && is > 0 {
		cosine := dot(want.Embedding, got.Embedding) / (was * is)
		if cosine < o.Cosine-slack {
			c.add(Changed, "the embeddings have a cosine of %.5f", cosine)
		}
	}
	// The vector's tip may move as far along it as the cosine lets it move sideways.
	if math.Abs(is-was) > (math.Sqrt(2-2*o.Cosine)+slack)*min(was, is) {
		c.add(Changed, "the embedding's norm was %.4g, is %.4g", was, is)
	}
	return c.pairs()
}

// compareValues takes the tolerance as a share of each value that is larger than 1, as values have no fixed unit.
func (o Options) compareValues(want, got *result.Record, _ image.Point) ([]pair, error) {
	var c changes
	if len(want.Values) != len(got.Values) {
		c.add(Changed, "it had %s, has %d", text.Count(len(want.Values), "value"), len(got.Values))
		return c.pairs()
	}
	for i, was := range want.Values {
		unit := max(math.Abs(float64(was)), 1)
		if !o.close(float64(was)/unit, float64(got.Values[i])/unit) {
			c.add(Changed, "value %d was %.5g, is %.5g", i, was, got.Values[i])
			break
		}
	}
	return c.pairs()
}

func dot(a, b []float32) (sum float64) {
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

func (o Options) compareTexts(want, got *result.Record, _ image.Point) ([]pair, error) {
	var c changes
	was, is := want.Text, got.Text
	switch {
	case was.Text != is.Text:
		c.add(Changed, "the text was %q, is %q", was.Text, is.Text)
	case !o.close(was.Confidence, is.Confidence):
		c.add(Rescored, "the text %q had confidence %.3f, has %.3f", was.Text, was.Confidence, is.Confidence)
	}
	return c.pairs()
}

// compareLandmarks treats them as the keypoints of an object whose box just holds them.
func (o Options) compareLandmarks(want, got *result.Record, _ image.Point) ([]pair, error) {
	var hull geom.Box
	for i, k := range want.Keypoints {
		if i == 0 {
			hull = geom.Centred(k.X, k.Y, 0, 0)
		}
		hull = hull.Union(geom.Centred(k.X, k.Y, 0, 0))
	}
	var c changes
	o.judgePositions(&c, want.Keypoints, got.Keypoints, hull)
	o.judgeVisibility(&c, want.Keypoints, got.Keypoints)
	return c.pairs()
}
