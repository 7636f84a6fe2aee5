package result

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// escapedByte is how [EscapeSource] writes a byte: U+FFFD, and two capital hex digits.
var escapedByte = regexp.MustCompile("\uFFFD[89A-F][0-9A-F]")

// EscapeSource spells a file's name, which is any bytes, as text for JSON.
// A byte that is not UTF-8 becomes U+FFFD and the byte's two hex digits. A name that
// is valid text stays as it is, unless it already holds such a sequence: then the
// three bytes of that U+FFFD are escaped too, so that no two names are spelt alike.
//
// Python's way, a lone surrogate such as \udce8, would not do: jq and most other
// JSON readers turn every such escape into the same character.
func EscapeSource(name string) string {
	if !strings.ContainsRune(name, utf8.RuneError) { // which also finds invalid bytes
		return name
	}
	var b strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && (size == 1 || startsWithEscape(name)) {
			for _, c := range []byte(name[:size]) {
				fmt.Fprintf(&b, "\uFFFD%02X", c)
			}
		} else {
			b.WriteString(name[:size])
		}
		name = name[size:]
	}
	return b.String()
}

func startsWithEscape(name string) bool {
	const length = len("\uFFFDE8")
	return len(name) >= length && strings.HasPrefix(name, "\uFFFD") && escapedByte.MatchString(name[:length])
}

// UnescapeSource is the inverse of [EscapeSource].
func UnescapeSource(text string) string {
	if !strings.Contains(text, "\uFFFD") {
		return text
	}
	return escapedByte.ReplaceAllStringFunc(text, func(escape string) string {
		value, _ := strconv.ParseUint(escape[len(escape)-2:], 16, 8) // the pattern has checked it
		return string([]byte{byte(value)})
	})
}
