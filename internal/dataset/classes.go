package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

// classMap pairs a model's classes with a dataset's: by name, and by number only
// where one side has no names.
type Pairing struct {
	Classes  []Class // the dataset's, with the model's names where it has none
	named    []bool
	byName   map[string]int // as written, and folded
	byNumber map[int]int
	Ordered  bool // the names differ throughout, and the order is trusted
	known    map[result.Label]int

	Complete bool           // used is all that the model has
	Used     []bool         // the classes that the model has, as far as is known
	Unknown  map[string]int // predictions, by the name of a class that the dataset lacks
}

const NoClass = -1

func NewPairing(d *Dataset, labels []string) (*Pairing, error) {
	m := &Pairing{
		Classes: slices.Clone(d.Classes), Complete: len(labels) > 0, Used: make([]bool, len(d.Classes)),
		byName: map[string]int{}, byNumber: map[int]int{}, known: map[result.Label]int{}, Unknown: map[string]int{},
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
	m.Ordered = d.Classifies() && len(labels) == len(d.Classes)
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

// predicted is lookUp for a prediction, which it counts if its class is unknown.
func (m *Pairing) Predicted(l result.Label) (class int, ok bool) {
	class = m.LookUp(l)
	if class == NoClass {
		m.Unknown[l.Name]++
	}
	return class, class != NoClass
}

func (m *Pairing) LookUp(l result.Label) int {
	l.Confidence = 0
	class, ok := m.known[l]
	if !ok {
		class = m.search(l)
		m.known[l] = class
		if class != NoClass {
			m.Used[class] = true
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

func (m *Pairing) Mismatch(predicted []string) error {
	var annotated []string
	for _, c := range m.Classes {
		annotated = append(annotated, c.Describe())
	}
	return hint.With(fmt.Errorf("no predicted class is annotated: the predictions have %s, and the annotations %s", Some(predicted), Some(annotated)),
		"classes pair by name, or in COCO results by category_id; --labels gives a model the annotations' names")
}

func (c Class) Describe() string {
	if c.Number < 0 {
		return fmt.Sprintf("%s (id %d)", c.Name, c.ID)
	}
	return c.Name
}

// some lists the first few of names.
func Some(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
