package eval

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"ortrun/internal/base/replace"
	"ortrun/internal/base/text"
)

// mostMarkdownRows keeps a summary under the 65,536 characters that GitHub allows a comment.
const mostMarkdownRows = 100

// mostUnfoldedRows keeps the part that is always shown short.
const mostUnfoldedRows = 10

// IsMarkdown tells a summary that [Report.WriteMarkdown] wrote.
var IsMarkdown = replace.StartingWith(`### ortrun eval`)

// WriteMarkdown writes a summary for a pull request: the verdict, the overall figures
// and the sure changes, and then all classes, folded away. subject says what was scored.
func (r *Report) WriteMarkdown(w io.Writer, subject string, v *Verdict) error {
	out := bufio.NewWriter(w)
	failures := v.Failures()
	verdict := ""
	switch {
	case failures != nil:
		verdict = fmt.Sprintf(": %d of %s failed", len(failures), text.Count(v.count(), "check"))
	case r.Failures != nil:
		verdict = fmt.Sprintf(": %s failed", text.Count(len(r.Failures), "input"))
	case v.count() > 0:
		verdict = fmt.Sprintf(": %s passed", text.Count(v.count(), "check"))
	}
	fmt.Fprintf(out, "### ortrun eval%s\n\n%s\n\n", verdict, markdownText(subject))
	for _, f := range r.Failures {
		failures = append(failures, f.Source+": "+f.Error)
	}
	writeMarkdownList(out, "**Failed:** ", failures)

	if r.Baseline != nil {
		writeMarkdownTable(out, r.Baseline.overallTable(), mostMarkdownRows)
		if rows := r.Baseline.Changes[0].sure().classTable(); rows != nil {
			writeMarkdownTable(out, rows, mostUnfoldedRows)
		}
	} else {
		for _, s := range r.Scores {
			rows := [][]string{{""}, {s.Kind}}
			for _, f := range s.Figures[:min(len(s.Figures), 3)] {
				rows[0] = append(rows[0], f.Title)
				rows[1] = append(rows[1], f.String())
			}
			writeMarkdownTable(out, rows, mostMarkdownRows)
		}
	}
	writeMarkdownList(out, "", append(r.facts(), r.readings(true)...))
	writeMarkdownList(out, "Warning: ", r.Warnings)

	fmt.Fprint(out, "<details><summary>Each class</summary>\n\n")
	for _, rows := range r.classTables() {
		writeMarkdownTable(out, rows, mostMarkdownRows)
	}
	if r.Precision != nil {
		writeMarkdownTable(out, r.Precision.table(), mostMarkdownRows)
	}
	fmt.Fprint(out, "</details>\n")
	return out.Flush()
}

func writeMarkdownList(out io.Writer, prefix string, items []string) {
	const most = 20
	for _, item := range items[:min(len(items), most)] {
		fmt.Fprintf(out, "- %s%s\n", prefix, markdownText(item))
	}
	if len(items) > most {
		fmt.Fprintf(out, "- and %d more\n", len(items)-most)
	}
	if len(items) > 0 {
		fmt.Fprintln(out)
	}
}

func writeMarkdownTable(out io.Writer, rows [][]string, most int) {
	for i, row := range rows[:min(len(rows), most+1)] {
		for _, cell := range row {
			fmt.Fprintf(out, "| %s ", markdownText(cell))
		}
		fmt.Fprintln(out, "|")
		if i == 0 {
			fmt.Fprintf(out, "|---%s|\n", strings.Repeat("|--:", len(row)-1))
		}
	}
	more := len(rows) - 1 - most
	if more > 0 {
		fmt.Fprintf(out, "\nThe table leaves out %s.\n", text.Count(more, "more row"))
	}
	fmt.Fprintln(out)
}

// markdownEscaper keeps a name from becoming markup. GitHub finds mentions and links
// after it has undone escapes, so a word joiner, which is invisible, breaks those up.
var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@&#8288;", "#", "\\#&#8288;", "://", ":&#8288;//", "www.", "www&#8288;.",
)

func markdownText(s string) string { return markdownEscaper.Replace(text.Printable(s)) }
