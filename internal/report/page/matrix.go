package page

import (
	"cmp"
	"maps"
	"slices"
)

// Nothing stands in a [Matrix] for the class of an object that one side lacks.
const Nothing = "(nothing)"

const (
	others        = "(others)"
	maxMatrixSide = 24 // classes; the rest are gathered as others
)

// Matrix counts how the classes of one side come out on the other.
type Matrix struct {
	Caption string
	Shares  bool // show each count as a percentage of its row, as pixels are too many to read
	counts  map[[2]string]int
}

// Add counts one object.
func (m *Matrix) Add(want, got string) { m.AddMany(want, got, 1) }

// AddMany counts several objects, or pixels.
func (m *Matrix) AddMany(want, got string, count int) {
	if m.counts == nil {
		m.counts = map[[2]string]int{}
	}
	m.counts[[2]string{want, got}] += count
}

// Row is a line of the matrix as it is shown.
type Row struct {
	Name  string
	Cells []Cell
}

// Cell is a count, with its share of the row.
type Cell struct {
	Column string
	Count  int
	Share  float64
	State  State
}

// Percent is the share, rounded.
func (c Cell) Percent() int { return int(100*c.Share + 0.5) }

// Rows lays the matrix out, with the classes that go wrong most often first.
func (m *Matrix) Rows() []Row {
	names := m.worstClasses()
	place := func(name string) int {
		if i := slices.Index(names, name); i >= 0 {
			return i
		}
		return slices.Index(names, others)
	}
	rows, totals := make([]Row, len(names)), make([]int, len(names))
	for i, name := range names {
		rows[i].Name = name
		for _, column := range names {
			rows[i].Cells = append(rows[i].Cells, Cell{Column: column, State: Wrong})
		}
		rows[i].Cells[i].State = Right
		if name == others { // right and wrong are mixed there
			rows[i].Cells[i].State = Ignored
		}
	}
	for pair, count := range m.counts {
		row := place(pair[0])
		rows[row].Cells[place(pair[1])].Count += count
		totals[row] += count
	}
	for i, row := range rows {
		for j := range row.Cells {
			row.Cells[j].Share = float64(row.Cells[j].Count) / float64(max(totals[i], 1))
		}
	}
	return rows
}

func (m *Matrix) worstClasses() []string {
	wrong, all := map[string]int{}, map[string]int{}
	for pair, count := range m.counts {
		for _, name := range pair {
			all[name] += count
			if pair[0] != pair[1] {
				wrong[name] += count
			}
		}
	}
	hasNothing := all[Nothing] > 0
	delete(all, Nothing)
	names := slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(cmp.Compare(wrong[b], wrong[a]), cmp.Compare(all[b], all[a]), cmp.Compare(a, b))
	})
	if len(names) > maxMatrixSide {
		names = append(names[:maxMatrixSide], others)
	}
	if hasNothing {
		names = append(names, Nothing)
	}
	return names
}
