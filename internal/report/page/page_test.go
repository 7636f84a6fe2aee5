package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestMatrixLosesNoCount(t *testing.T) {
	var m Matrix
	for i := range 40 {
		m.Add(fmt.Sprint("class ", i), fmt.Sprint("class ", i))
	}
	m.Add("class 39", "class 38")
	m.Add("class 39", Nothing)
	rows, total := m.Rows(), 0
	for _, row := range rows {
		for _, cell := range row.Cells {
			total += cell.Count
		}
	}
	last := len(rows) - 1
	if total != 42 || last != maxMatrixSide+1 || rows[last].Name != Nothing || rows[last-1].Cells[last-1].Count != 40-maxMatrixSide {
		t.Errorf("got %d counts in %v", total, rows)
	}
	want := []Cell{{"class 39", 1, 1. / 3, Right}, {"class 38", 1, 1. / 3, Wrong}, {"class 0", 0, 0, Wrong}}
	if got := rows[0].Cells[:3]; !slices.Equal(got, want) {
		t.Errorf("the first row starts %v, want %v", got, want)
	}
}

func TestWorstKeepsTheWorstInOrder(t *testing.T) {
	var worst Worst
	worst.Offer(Picture{}, 0)
	if worst.Pictures() != nil {
		t.Error("a faultless picture was kept")
	}
	for i := range 26 {
		worst.Offer(Picture{Name: string(rune('a' + i))}, float64(i%3))
	}
	var got strings.Builder
	for _, p := range worst.Pictures() {
		got.WriteString(p.Name)
	}
	if want := "cfiloruxbehk"; got.String() != want {
		t.Errorf("got %s, want %s", &got, want)
	}
}
