package tokenizer

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// A patternSpec has one of its two fields.
type patternSpec struct {
	String string `json:"String"`
	Regex  string `json:"Regex"`
}

// spaces is what \s means in Oniguruma, which runs these patterns for Python. Go's \s is only ASCII.
const spaces = `\t-\r\x{85}\p{Z}`

func (p patternSpec) compile() (*regexp.Regexp, error) {
	if p.String != "" {
		return regexp.Compile(regexp.QuoteMeta(p.String))
	}
	if p.Regex == "" {
		return nil, errors.New("a step of the tokenizer has no pattern")
	}
	translated, ok := translate(p.Regex)
	pattern, err := regexp.Compile(translated)
	if !ok || err != nil || pattern.MatchString("") {
		return nil, unsupported("the regular expression", p.Regex)
	}
	return pattern, nil
}

// translate rewrites an Oniguruma expression for Go. It fails on the syntax that
// both accept with different meanings, such as \w, ^ and a class within a class.
func translate(expression string) (string, bool) {
	var out strings.Builder
	inClass, escaped := false, false
	for i, c := range expression {
		rest := expression[i:]
		switch {
		case escaped && c == 's' && inClass:
			out.WriteString(spaces)
		case escaped && c == 's':
			out.WriteString("[" + spaces + "]")
		case escaped && unicode.IsLetter(c) && !strings.ContainsRune("pPtnrf", c):
			return "", false
		case escaped:
			out.WriteString(`\` + string(c))
		case c == '\\':
		case inClass && (c == '[' || strings.HasPrefix(rest, "&&")):
			return "", false
		case !inClass && (c == '^' || c == '$' || strings.HasPrefix(rest, "{,")):
			return "", false
		case strings.HasPrefix(rest, "(?") && !strings.HasPrefix(rest, "(?:"):
			return "", false
		default:
			inClass = c == '[' || inClass && c != ']'
			out.WriteRune(c)
		}
		escaped = !escaped && c == '\\'
	}
	return out.String(), !escaped
}
