package tokenizer

import (
	"strings"
	"unicode"
)

// An addedToken is found in the text by its spelling, and never reaches the model.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	Normalized bool   `json:"normalized"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"` // it takes the white space before it along
	StripRight bool   `json:"rstrip"`
}

// addedTokens lists tokens by their first byte.
type addedTokens [256][]addedToken

func (a *addedTokens) add(token addedToken) {
	if token.Content != "" {
		first := token.Content[0]
		a[first] = append(a[first], token)
	}
}

// longestPrefix returns the longest token that text starts with, or one with no content.
func (a *addedTokens) longestPrefix(text string) (longest addedToken) {
	for _, token := range a[text[0]] {
		if len(token.Content) > len(longest.Content) && strings.HasPrefix(text, token.Content) {
			longest = token
		}
	}
	return longest
}

// cut goes through text, and calls onToken for each token and onText for what is between them.
func (a *addedTokens) cut(text string, onToken func(id int32), onText func(string)) {
	emitText := func(between string) {
		if between != "" {
			onText(between)
		}
	}
	done := 0
	for at := 0; at < len(text); {
		token := a.longestPrefix(text[at:])
		if token.Content == "" {
			at++
			continue
		}
		before := text[min(done, at):at]
		if token.StripLeft {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
		}
		emitText(before)
		onToken(token.ID)
		at += len(token.Content)
		done = at
		if token.StripRight {
			done = len(text) - len(strings.TrimLeftFunc(text[at:], unicode.IsSpace))
		}
	}
	emitText(text[done:])
}
