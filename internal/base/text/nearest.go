package text

import (
	"slices"
	"strings"
)

// Similar returns the few choices that a user may have meant by a word, the likeliest first:
// those that it is a misspelling of, or else those that start with it or that it starts with.
func Similar(word string, choices []string) []string {
	const most, shortestStart = 4, 3
	plain := strings.NewReplacer("_", "", "-", "", " ", "")
	word = plain.Replace(strings.ToLower(word))
	var misspelt, started []string
	fewest := min(len(word)/3, 2) // edits; any short word is near another
	for _, choice := range choices {
		other := plain.Replace(strings.ToLower(choice))
		switch edits := Distance(word, other); {
		case edits < fewest:
			misspelt, fewest = []string{choice}, edits
		case edits == fewest:
			misspelt = append(misspelt, choice)
		}
		if min(len(word), len(other)) >= shortestStart && (strings.HasPrefix(other, word) || strings.HasPrefix(word, other)) {
			started = append(started, choice)
		}
	}
	if misspelt == nil {
		misspelt = started
	}
	return slices.Clip(misspelt[:min(len(misspelt), most)])
}

// Distance counts the characters that must be added, removed or replaced to turn one text
// into another. It is Levenshtein's, kept in one row.
func Distance(from, to string) int {
	a, b := []rune(from), []rune(to)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			row[j+1], diagonal = min(diagonal, row[j]+1, row[j+1]+1), row[j+1]
		}
	}
	return row[len(b)]
}
