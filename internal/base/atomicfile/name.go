package atomicfile

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// maxName is the most bytes that file systems allow in a name.
const maxName = 255

// FitPath shortens each name in path that is too long, as an input's name may be
// once it has a number and another extension. The middle gives way to a hash of the
// whole name, so different names stay different.
func FitPath(path string) string {
	const head, tail = 200, 32
	names := strings.Split(path, string(os.PathSeparator))
	for i, name := range names {
		if len(name) <= maxName {
			continue
		}
		from, to := runeStart(name, head), runeStart(name, len(name)-tail)
		names[i] = fmt.Sprintf("%s~%016x~%s", name[:from], xxhash.Sum64String(name), name[to:])
	}
	return strings.Join(names, string(os.PathSeparator))
}

// runeStart moves at back to the start of the character that it lies in.
func runeStart(s string, at int) int {
	for limit := at - (utf8.UTFMax - 1); at > limit && !utf8.RuneStart(s[at]); {
		at--
	}
	return at
}
