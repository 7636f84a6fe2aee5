package source

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ortrun/internal/base/text"
)

// sidecars are the extensions of the labels, notes and metadata that usually lie
// beside pictures. Nobody expects a record for those.
var sidecars = strings.Fields(`.txt .json .jsonl .ndjson .xml .yaml .yml .csv .tsv .md .names .data .cache .resume .log
	.xmp .aae .thm .pp3 .dop .db .ini .tfw .jgw .pgw .j2w .wld .prj .ovr .srt .vtt .npy .npz`)

// maxExtensions bounds the tally where every file has another extension, as in frame.0001.
const maxExtensions = 1000

// Ignored counts, by extension, the files that walks pass over. The zero value is
// ready for use, and it is safe for concurrent use.
type Ignored struct {
	mu     sync.Mutex
	total  int
	counts map[string]int
}

func (ig *Ignored) add(name string) {
	ext := strings.ToLower(filepath.Ext(name))
	if slices.Contains(sidecars, ext) || slices.Contains([]string{"LICENSE", "README"}, name) {
		return
	}
	ig.mu.Lock()
	defer ig.mu.Unlock()
	if ig.counts == nil {
		ig.counts = map[string]int{}
	}
	ig.total++
	if len(ig.counts) < maxExtensions || ig.counts[ext] > 0 {
		ig.counts[ext]++
	}
}

// Warning says how many files were passed over, or is "" if none was.
func (ig *Ignored) Warning() string {
	const shown = 8
	ig.mu.Lock()
	defer ig.mu.Unlock()
	if ig.total == 0 {
		return ""
	}
	commonest := slices.SortedFunc(maps.Keys(ig.counts), func(a, b string) int {
		return cmp.Or(ig.counts[b]-ig.counts[a], strings.Compare(a, b))
	})
	var parts []string
	rest := ig.total
	for _, ext := range commonest[:min(len(commonest), shown)] {
		parts = append(parts, fmt.Sprintf("%d %s", ig.counts[ext], cmp.Or(text.Printable(ext), "with no extension")))
		rest -= ig.counts[ext]
	}
	if rest > 0 {
		parts = append(parts, text.Count(rest, "other"))
	}
	return fmt.Sprintf("skipped %s whose extension is not that of an image or video: %s", text.Count(ig.total, "file"), strings.Join(parts, ", "))
}
