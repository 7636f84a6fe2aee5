package labels

import (
	"fmt"
	"strconv"
	"strings"
)

// ClassShare is a number from 0 to 1 for a class, which is given by its name or id.
type ClassShare struct {
	Class string
	Value float64
}

// ParseShares reads a list such as "0.25,person=0.5". general is nil if the list has
// no number without a class. A name may hold commas, so it runs up to its "=".
func ParseShares(list string) (general *float64, byClass []ClassShare, err error) {
	name := ""
	for piece := range strings.SplitSeq(list, ",") {
		_, notNumber := strconv.ParseFloat(strings.TrimSpace(piece), 64)
		switch at := strings.LastIndex(piece, "="); {
		case at >= 0:
			value, err := ParseShare(piece[at+1:])
			if err != nil {
				return nil, nil, err
			}
			byClass = append(byClass, ClassShare{strings.TrimSpace(name + piece[:at]), *value})
			name = ""
		case name != "" || notNumber != nil:
			name += piece + ","
		case general != nil: // as in 0,5
			return nil, nil, fmt.Errorf("found a second number in %q, expected a decimal point or CLASS=NUMBER", list)
		default:
			general, err = ParseShare(piece)
			if err != nil {
				return nil, nil, err
			}
		}
	}
	if name != "" {
		_, err = ParseShare(strings.TrimSuffix(name, ","))
	}
	return general, byClass, err
}

// ParseShare reads one number from 0 to 1.
func ParseShare(s string) (*float64, error) {
	share, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return nil, fmt.Errorf("found %q, expected a number from 0 to 1, such as 0.5", s)
	}
	return &share, nil
}
