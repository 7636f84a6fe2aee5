package labels

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
)

// The titles of columns, as [title] spells them, the likeliest first.
var (
	nameTitles = []string{
		"displayname", "classname", "labelname", "categoryname", "name", "names",
		"label", "labels", "class", "classes", "category", "character",
	}
	// A column called "label" or "class" holds the ids if it holds numbers. pandas gives its index no title.
	idTitles = []string{
		"classid", "classindex", "classidx", "labelid", "labelindex", "index", "idx", "id", "categoryid",
		"pixelvalue", "number", "label", "class", "",
	}
)

func title(cell string) string { return strings.ReplaceAll(fold(strings.TrimSpace(cell)), " ", "") }

func isNameTitle(cell string) bool { return slices.Contains(nameTitles, title(cell)) }

func isIDTitle(cell string) bool { return cell != "" && slices.Contains(idTitles, title(cell)) }

// isHeader says whether a row has titles for both the names and the ids.
func isHeader(row []string) bool {
	return len(row) > 1 && slices.ContainsFunc(row, isNameTitle) && slices.ContainsFunc(row, isIDTitle)
}

// A table is a CSV file, cut into cells.
type table struct {
	header []string // nil if it has none
	rows   [][]string
}

// readTable takes the separator that gives the most cells.
func readTable(content string) (t table) {
	most := 0
	for _, separator := range ",;\t" {
		reader := csv.NewReader(strings.NewReader(content))
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
		reader.TrimLeadingSpace = separator != '\t'
		rows, _ := reader.ReadAll() // with these settings, any text is CSV
		candidate := newTable(rows)
		// A name may hold commas, so a header tells the separator best.
		cells := len(candidate.header) << 32
		for _, row := range rows {
			cells += min(len(row), 2)
		}
		if cells > most {
			t, most = candidate, cells
		}
	}
	return t
}

// newTable finds the header, which may come after a title.
func newTable(rows [][]string) table {
	const mostTitleRows = 10
	width := 0
	for _, row := range rows {
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		width = max(width, filled(row))
	}
	rows = slices.DeleteFunc(rows, func(row []string) bool { return filled(row) == 0 })
	for i, row := range rows[:min(len(rows), mostTitleRows)] {
		hasNumber := slices.ContainsFunc(row, isWhole)
		isWide := len(row) > 1 && (filled(row) > 1 || row[0] == "")
		switch {
		case hasNumber:
			return table{rows: rows}
		case slices.ContainsFunc(row, isNameTitle) && (isWide || i == 0 && width == 1),
			isWide && i+1 < len(rows) && slices.ContainsFunc(rows[i+1], isWhole):
			return table{row, rows[i+1:]}
		}
	}
	return table{rows: rows}
}

func filled(row []string) (cells int) {
	for _, cell := range row {
		if cell != "" {
			cells++
		}
	}
	return cells
}

// whole reads an id, which a spreadsheet may have written as 3.0.
func whole(cell string) (int, bool) {
	number, err := strconv.ParseFloat(cell, 64)
	return int(number), err == nil && number == math.Trunc(number) && math.Abs(number) <= math.MaxInt32
}

func isWhole(cell string) bool {
	_, ok := whole(cell)
	return ok
}

func cellOf(row []string, column int) string {
	if column < len(row) {
		return row[column]
	}
	return ""
}

// columns lists those that mostly hold whole numbers, and the others that are not empty.
func (t table) columns() (numbers, texts []int) {
	var wholes, others []int
	for _, row := range t.rows {
		wholes = append(wholes, make([]int, max(len(row)-len(wholes), 0))...)
		others = append(others, make([]int, len(wholes)-len(others))...)
		for column, cell := range row {
			if isWhole(cell) {
				wholes[column]++
			} else if cell != "" {
				others[column]++
			}
		}
	}
	for column := range wholes {
		if wholes[column] > others[column] {
			numbers = append(numbers, column)
		} else if others[column] > 0 {
			texts = append(texts, column)
		}
	}
	return numbers, texts
}

// titled returns the one of columns whose title comes first in titles, or -1.
func (t table) titled(titles []string, columns []int) int {
	for _, wanted := range titles {
		for _, column := range columns {
			if column < len(t.header) && title(t.header[column]) == wanted {
				return column
			}
		}
	}
	return -1
}

// chooseColumns returns the column of the names, and that of the ids or -1.
func (t table) chooseColumns() (name, id int, err error) {
	numbers, texts := t.columns()
	name = t.titled(nameTitles, texts)
	switch {
	case name >= 0:
	case slices.ContainsFunc(t.header, isNameTitle) && t.titled(nameTitles, numbers) < 0:
		return 0, 0, errors.New("the column of the names is empty")
	case len(texts) == 1:
		name = texts[0]
	case len(texts) == 0 && len(numbers) == 1: // the names are digits
		return numbers[0], -1, nil
	default:
		name = t.titled(nameTitles, numbers)
		numbers = slices.DeleteFunc(numbers, func(column int) bool { return column == name })
	}
	if name < 0 {
		return 0, 0, hint.With(errors.New("cannot tell which column holds the names"),
			`start the file with a header, in which that column is called "name" and that of the ids "id"`)
	}
	id = t.titled(idTitles, numbers)
	// Beside a column of names, one with another title may hold counts or colours.
	if id < 0 && len(numbers) == 1 && (numbers[0] == 0 || t.header == nil) {
		id = numbers[0]
	}
	return name, id, nil
}

// names reads the table. Without a column of ids, the rows are in the order of the classes.
func (t table) names() ([]string, error) {
	if len(t.rows) == 0 {
		return nil, errEmpty
	}
	nameColumn, idColumn, err := t.chooseColumns()
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(t.rows))
	for i, row := range t.rows {
		if t.header != nil && len(row) > len(t.header) && filled(row[len(t.header):]) > 0 {
			return nil, hint.With(fmt.Errorf("the row %.60q has more cells than the header", strings.Join(row, ",")),
				"put a name that holds a comma in double quotes")
		}
		entries[i] = entry{i, cellOf(row, nameColumn)}
		if idColumn < 0 {
			continue
		}
		var ok bool
		entries[i].id, ok = whole(cellOf(row, idColumn))
		if !ok {
			return nil, fmt.Errorf("found the id %.40q for %.60q, expected a whole number",
				cellOf(row, idColumn), entries[i].name)
		}
	}
	return fromEntries(entries)
}
