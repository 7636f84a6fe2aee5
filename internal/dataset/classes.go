package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

// Pairing pairs a model's classes with a dataset's: by name, and by number only
// where one side has no names.
type Pairing struct {
	Classes  []Class // the dataset's, with the model's names where it has none
	Ordered  bool    // all the names differ, so the classes were paired in their order
	Complete bool    // the model's classes were known in advance, so Used is final

	Used       []bool         // for each class, whether the model is known to have it
	ModelNames []string       // for each class, the name that the model has for it, or ""
	Unknown    map[string]int // counts of predictions, by the name of a class that the dataset lacks

	named    []bool
	byName   map[string]int // as written, and folded
	byNumber map[int]int
	known    map[result.Label]int
}

// NoClass stands for a class of the model that the dataset lacks.
const NoClass = -1

// NewPairing starts to pair classes with those of d. If the model's labels are
// given, it fails when none of them is a class of d.
func NewPairing(d *Dataset, labels []string) (*Pairing, error) {
	m := &Pairing{
		Classes: slices.Clone(d.Classes), Complete: len(labels) > 0, Used: make([]bool, len(d.Classes)),
		ModelNames: make([]string, len(d.Classes)),
		byName:     map[string]int{}, byNumber: map[int]int{}, known: map[result.Label]int{}, Unknown: map[string]int{},
	}
	// The last of equal names wins, as Roboflow puts an unused category first
	// that may be named like a real one.
	for i, c := range d.Classes {
		m.byName[fold(c.Name)], m.byNumber[c.Number] = i, i
		m.named = append(m.named, isName(c.Name))
		m.Classes[i].Name = cmp.Or(c.Name, strconv.Itoa(c.Number))
	}
	for i, c := range d.Classes {
		m.byName[c.Name] = i
	}
	delete(m.byName, "")
	if len(labels) == 0 || len(d.Classes) == 0 || m.learn(labels) {
		return m, nil
	}
	// ImageNet's folders are named by synset, in the order of the classes.
	m.Ordered = d.Kind != Objects && len(labels) == len(d.Classes)
	if m.Ordered && m.learn(labels) {
		return m, nil
	}
	return nil, m.Mismatch(labels)
}

// learn says whether any of a model's labels is a class of the dataset.
func (m *Pairing) learn(labels []string) bool {
	clear(m.known)
	for number, name := range labels {
		m.LookUp(result.Label{Name: name, Class: number})
	}
	return slices.Contains(m.Used, true)
}

// Predicted is LookUp for a prediction, which it counts if its class is unknown.
func (m *Pairing) Predicted(l result.Label) (class int, ok bool) {
	class = m.LookUp(l)
	if class == NoClass {
		m.Unknown[l.Name]++
	}
	return class, class != NoClass
}

// LookUp returns the index of a model's class among Classes, or NoClass.
func (m *Pairing) LookUp(l result.Label) int {
	l.Confidence = 0
	class, ok := m.known[l]
	if !ok {
		class = m.search(l)
		m.known[l] = class
		if class != NoClass {
			m.Used[class] = true
			m.ModelNames[class] = l.Name
			if !m.named[class] && l.Name != "" {
				m.Classes[class].Name = l.Name
			}
		}
	}
	return class
}

func (m *Pairing) search(l result.Label) int {
	numbered, hasNumber := m.byNumber[l.Class]
	if hasNumber && m.Classes[numbered].Name == l.Name {
		return numbered
	}
	for _, name := range []string{l.Name, fold(l.Name)} {
		if class, ok := m.byName[name]; ok {
			return class
		}
	}
	if hasNumber && (m.Ordered || !m.named[numbered] || !isName(l.Name)) {
		return numbered
	}
	return NoClass
}

// isName is false for the number that stands in for a missing name.
func isName(name string) bool {
	_, err := strconv.Atoi(name)
	return err != nil && name != ""
}

// Mismatch is the error for predictions that share no class with the dataset.
func (m *Pairing) Mismatch(predicted []string) error {
	var annotated []string
	for _, c := range m.Classes {
		annotated = append(annotated, c.Describe())
	}
	return hint.With(fmt.Errorf("no predicted class is annotated: the predictions have %s, and the annotations %s",
		Some(predicted), Some(annotated)),
		"classes are paired by name, and in COCO results by category_id; use --labels to give a model the names that the annotations have")
}

// Describe gives the name, and the id too where that is all that COCO results have.
func (c Class) Describe() string {
	if c.Number < 0 {
		return fmt.Sprintf("%s (id %d)", c.Name, c.ID)
	}
	return c.Name
}

// Some lists the first few of names.
func Some(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

// CategoryIDs returns the id that the dataset gives to each class of a model.
// ok is false for a class that it lacks.
func (d *Dataset) CategoryIDs(modelNames []string) (func(class int) (id int, ok bool), error) {
	pairing, err := NewPairing(d, modelNames)
	if err != nil {
		return nil, err
	}
	ids := map[int]int{}
	for number, name := range modelNames {
		class := pairing.LookUp(result.Label{Name: name, Class: number})
		if class != NoClass {
			ids[number] = d.Classes[class].ID
		}
	}
	return func(class int) (int, bool) {
		id, ok := ids[class]
		return id, ok
	}, nil
}

// fold makes "Traffic_Light" the same name as "traffic light".
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFKC.String(name)), func(r rune) bool {
		return unicode.IsSpace(r) || r == '_' || r == '-'
	}), " ")
}
