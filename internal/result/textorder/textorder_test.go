package textorder

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

const letter, lineHeight, pitch = 13, 30, 36 // pixels

// A page is built level, and then turned.
type page struct{ lines []result.Detection }

// put adds a line that starts at a column and a row of a typewriter.
func (p *page) put(column, row float64, text string) {
	box := geom.Box{X1: column * letter, Y1: row * pitch}
	box.X2, box.Y2 = box.X1+float64(len([]rune(text)))*letter, box.Y1+lineHeight
	p.lines = append(p.lines, result.Detection{Box: box, Then: &result.Record{Text: &result.Reading{Text: text}}})
}

// read turns and shuffles the page. As in a detector's boxes, a short word does not show a small tilt.
func (p *page) read(t *rapid.T) []string {
	quarters := float64(rapid.IntRange(0, 3).Draw(t, "quarters")) * math.Pi / 2
	tilt := rapid.Float64Range(-10, 10).Draw(t, "tilt") * degree
	turn := func(q geom.Point, angle float64) geom.Point {
		sin, cos := math.Sincos(angle)
		return geom.Point{X: q.X*cos - q.Y*sin, Y: q.X*sin + q.Y*cos}
	}
	for i, d := range p.lines {
		centre, w, h, own := turn(d.Box.Centre(), quarters+tilt), d.Box.Width()/2, d.Box.Height()/2, quarters+tilt
		if math.Abs(2*w*math.Sin(tilt)) < 4 {
			own = quarters
		}
		var corners geom.Quad
		for k, offset := range []geom.Point{{X: w, Y: h}, {X: w, Y: -h}, {X: -w, Y: -h}, {X: -w, Y: h}} {
			offset = turn(offset, own)
			corners[k] = geom.Point{X: math.Round(centre.X + offset.X), Y: math.Round(centre.Y + offset.Y)}
		}
		p.lines[i].Corners, p.lines[i].Box = &corners, corners.Hull()
	}
	var rows []string
	for _, cells := range Rows(&result.Record{Detections: Sorted(rapid.Permutation(p.lines).Draw(t, "order"))}) {
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}

func want(t *rapid.T, got, want []string) {
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func TestPricesStayWithTheirItems(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		var p page
		var rows []string
		right := float64(rapid.IntRange(40, 70).Draw(t, "width"))
		for row := range rapid.IntRange(3, 20).Draw(t, "rows") {
			item := strings.Repeat("x", rapid.IntRange(3, 28).Draw(t, "item"))
			price := fmt.Sprintf("%d.50", row*7)
			p.put(0, float64(row), item)
			p.put(right-float64(len(price)), float64(row), price)
			rows = append(rows, item+"|"+price)
		}
		want(t, p.read(t), rows)
	})
}

func TestATableOfWordsIsReadByRows(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		var p page
		var rows []string
		for row := range rapid.IntRange(3, 12).Draw(t, "rows") {
			name := "N" + strings.Repeat("x", rapid.IntRange(14, 21).Draw(t, "name"))
			address := "A" + strings.Repeat("y", rapid.IntRange(20, 36).Draw(t, "address"))
			p.put(0, float64(row), name)
			p.put(30, float64(row), address)
			rows = append(rows, name+"|"+address)
		}
		want(t, p.read(t), rows)
	})
}

func TestColumnsOfProseAreReadInTurn(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		const width = 32
		var p page
		columns := rapid.IntRange(2, 3).Draw(t, "columns")
		rows := []string{"a title of some length"}
		p.put(rapid.Float64Range(0, 45).Draw(t, "title"), -2, rows[0])
		for column := range columns {
			top := rapid.SampledFrom([]float64{0, 0.3, 0.5}).Draw(t, "top")
			for row := range 12 {
				length := rapid.IntRange(22, width-2).Draw(t, "length")
				if row%5 == 4 { // a paragraph ends
					length = 6
				}
				text := string(rune('a'+column)) + strings.Repeat(string(rune('a'+row)), length-1)
				p.put(float64(column*width), top+float64(row), text)
				rows = append(rows, text)
			}
		}
		p.put(rapid.Float64Range(0, 55).Draw(t, "number"), 14, "17")
		want(t, p.read(t), append(rows, "17"))
	})
}

func TestARightToLeftPageStartsOnTheRight(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		var p page
		for row := range 3 {
			p.put(0, float64(row), "12.50")
			p.put(30, float64(row), "תפוחים ירוקים")
		}
		want(t, p.read(t), slices.Repeat([]string{"תפוחים ירוקים|12.50"}, 3))
	})
}

func TestPiecesOfALineAreOneCell(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		var p page
		p.put(0, 0, "Parcel number 4821")
		p.put(19, 0, "to the north gate")
		want(t, p.read(t), []string{"Parcel number 4821 to the north gate"})
	})
}

func TestOrderKeepsEveryLine(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		place := rapid.Float64Range(0, 60)
		var p page
		for i := range rapid.IntRange(0, 40).Draw(t, "lines") {
			p.put(place.Draw(t, "column"), place.Draw(t, "row")/6, strings.Repeat("x", int(place.Draw(t, "length"))/2))
			p.lines[i].Class = i
		}
		got := Sorted(p.lines)
		slices.SortFunc(got, func(a, b result.Detection) int { return a.Class - b.Class })
		if !slices.EqualFunc(got, p.lines, func(a, b result.Detection) bool { return a.Class == b.Class }) {
			t.Fatalf("%d of %d lines", len(got), len(p.lines))
		}
	})
}

// The keys are what python-bidi displays for the values.
func TestLogicalOrder(t *testing.T) {
	for visual, want := range map[string]string{
		"plain (text) 12":                "plain (text) 12",
		"םלוע םולש":                      "שלום עולם",
		"לקש 12.50 ריחמ":                 "מחיר 12.50 שקל",
		"(ادقن) لاير 1,250 رعسلا":        "السعر 1,250 ريال (نقدا)",
		"םויה 50% החנה":                  "הנחה 50% היום",
		"דואמ השדח Windows 11 הסרג":      "גרסה Windows 11 חדשה מאוד",
		"The word םלוע םולש means hello": "The word שלום עולם means hello",
		"مويلا 2024/05/06 خيرات":         "تاريخ 2024/05/06 اليوم",
		"انه ٤٥ ١٢٣ مقر":                 "رقم ١٢٣ ٤٥ هنا",
		"תיבב 03-1234567 לט":             "טל 03-1234567 בבית",
		"!םלוע ,םולש":                    "שלום, עולם!",
	} {
		if got := Logical(visual); got != want {
			t.Errorf("got %+q, want %+q", got, want)
		}
	}
}
