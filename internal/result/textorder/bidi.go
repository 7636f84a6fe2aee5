package textorder

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/bidi"
)

func classOf(r rune) bidi.Class {
	properties, _ := bidi.LookupRune(r)
	return properties.Class()
}

func isRightToLeft(r rune) bool { return classOf(r) == bidi.R || classOf(r) == bidi.AL }
func isLeftToRight(r rune) bool { return classOf(r) == bidi.L }
func isNumber(r rune) bool      { return classOf(r) == bidi.EN || classOf(r) == bidi.AN }

// runsRightToLeft says whether most of a text's letters are of a script such as Arabic or Hebrew.
func runsRightToLeft(text string) bool {
	return count(text, isRightToLeft) > count(text, isLeftToRight)
}

// Logical turns a line from the order in which a recogniser meets its characters, from
// left to right, into the order in which they are typed. That differs only for Arabic,
// Hebrew and their like, within which numbers and Latin words still run to the right.
func Logical(visual string) string {
	if !strings.ContainsFunc(visual, isRightToLeft) {
		return visual
	}
	text := []rune(visual)
	if runsRightToLeft(visual) {
		turnRound(text)
		return string(text)
	}
	// Each stretch between Latin letters is turned, from its first right-to-left letter to its last.
	for rest := text; slices.ContainsFunc(rest, isRightToLeft); {
		rest = rest[slices.IndexFunc(rest, isRightToLeft):]
		end := runEnd(rest, isRightToLeft, isLeftToRight)
		turnRound(rest[:end])
		rest = rest[end:]
	}
	return string(text)
}

// runEnd returns the place after the last character that belongs, before the first that stops the run.
func runEnd(text []rune, belongs, stops func(rune) bool) (end int) {
	for i, r := range text {
		if stops(r) {
			break
		}
		if belongs(r) {
			end = i + 1
		}
	}
	return end
}

// turnRound reverses a right-to-left text, except for its numbers and Latin phrases.
func turnRound(text []rune) {
	for at := 0; at < len(text); at++ {
		if length := forwardRun(text[at:]); length > 0 {
			slices.Reverse(text[at : at+length]) // so that reversing the whole restores it
			at += length - 1
		} else {
			text[at] = []rune(bidi.ReverseString(string(text[at])))[0] // which mirrors a bracket
		}
	}
	slices.Reverse(text)
}

// forwardRun returns the length of the Latin phrase or the number that text starts with, or 0.
func forwardRun(text []rune) int {
	isPart := func(r rune) bool { return isLeftToRight(r) || isNumber(r) }
	if isLeftToRight(text[0]) {
		return runEnd(text, isPart, isRightToLeft)
	}
	// A number holds single separators, as 12.50 does, and has signs such as % and $ at its ends.
	isSign := func(r rune) bool { return classOf(r) == bidi.ET }
	length := 0
	for i, r := range text {
		separates := (classOf(r) == bidi.CS || classOf(r) == bidi.ES) && i > 0 && isPart(text[i-1])
		if isPart(r) || isSign(r) {
			length = i + 1
		} else if !separates {
			break
		}
	}
	if !slices.ContainsFunc(text[:length], isNumber) {
		return 0
	}
	return length
}
