package replace

import (
	"cmp"
	"os"
)

// A fileID is the same for all names of one file. Unlike [os.SameFile], it can be
// looked up among a million others.
type fileID struct{ device, number uint64 }

func (a fileID) compare(b fileID) int {
	return cmp.Or(cmp.Compare(a.device, b.device), cmp.Compare(a.number, b.number))
}

func idOfInput(path string) (fileID, bool) {
	if path == "-" {
		return idOfFile(os.Stdin)
	}
	return idOfPath(path)
}
