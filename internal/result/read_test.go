package result

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func lineOfLength(bytes int) string {
	const detection = `{"name":"a","class":0,"confidence":0.5,"box":{"x1":1,"y1":2,"x2":3,"y2":4}}`
	return `{"source":"a.jpg","detections":[` + strings.Repeat(detection+",", bytes/len(detection)) + detection + "]}\n"
}

func TestLinesMayArriveInPieces(t *testing.T) {
	content := lineOfLength(9000) + "\n" + lineOfLength(0) + strings.TrimSpace(lineOfLength(200))
	var counts []int
	for rec, err := range ReadRecords(iotest.HalfReader(strings.NewReader(content))) {
		if err != nil {
			t.Fatal(err)
		}
		counts = append(counts, len(rec.Detections))
	}
	if want := []int{121, 1, 3}; !slices.Equal(counts, want) {
		t.Errorf("the records have %v detections, want %v", counts, want)
	}
}

func BenchmarkLongLine(b *testing.B) {
	for _, megabytes := range []int{4, 40} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			line := lineOfLength(megabytes << 20)
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				for _, err := range ReadRecords(strings.NewReader(line)) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
