package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"ortrun/internal/base/text"
	"ortrun/internal/model/family"
)

// Text lays the report out for people.
func (r *Report) Text() []byte {
	var page bytes.Buffer
	w := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	section := func(title string) { fmt.Fprintf(w, "\n%s\n", title) }
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = text.Printable(cell)
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}

	fmt.Fprintln(w, text.Printable(r.File))
	row("size", fmt.Sprintf("%.1f MB, %s", float64(r.Bytes)/1e6, text.Count(r.Parameters, "parameter")))
	row("producer", cmp.Or(r.Producer, "unknown"))
	row("format", fmt.Sprintf("IR %d, opsets %s", r.IRVersion, strings.Join(ranked(r.Opsets), ", ")))
	for i, list := range [][]Port{r.Inputs, r.Outputs} {
		section([]string{"inputs", "outputs"}[i])
		for _, p := range list {
			row(p.Name, p.Type)
		}
	}

	section("infer")
	in := r.Infer
	if in.Error != "" {
		row(in.Error)
	}
	for _, line := range in.hints {
		row("hint: " + line)
	}
	if in.Family != "" {
		row("family", in.Family+" ("+in.covers+")")
		row("evidence", in.Evidence)
		row("input", in.Preprocessing)
		row("output", in.Axes)
		for _, warning := range in.Warnings {
			row("warning", warning)
		}
		section("settings, and where each comes from")
		for _, s := range in.Settings {
			value := fmt.Sprint(s.Value)
			if s.Key == "labels" {
				value = fmt.Sprintf("%d: %s", len(r.Labels), clip(strings.Join(r.Labels, ", "), 40))
			}
			row(s.Key, value, describeOrigin(s))
		}
	}

	if len(r.Metadata) > 0 {
		section("metadata")
		for _, entry := range r.entries {
			row(entry.Key, clip(entry.Value, 90))
		}
	}
	section("operators")
	for line := range slices.Chunk(ranked(r.Operators), 6) {
		row(strings.Join(line, ", "))
	}
	_ = w.Flush() // into memory
	return page.Bytes()
}

// describeOrigin gives the source of a stated setting, and the basis of any other.
func describeOrigin(s family.Setting) string {
	if s.Basis == family.Stated {
		return s.Origin
	}
	return string(s.Basis)
}

// ranked returns "name number" for each entry, the largest number first.
func ranked(numbers map[string]int) []string {
	names := slices.SortedFunc(maps.Keys(numbers), func(a, b string) int { return cmp.Or(numbers[b]-numbers[a], strings.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprint(name, " ", numbers[name])
	}
	return names
}

// clip shortens s to n characters.
func clip(s string, n int) string {
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return s
}
