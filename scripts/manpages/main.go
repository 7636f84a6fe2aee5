// Command manpages writes ortrun's manual pages into a folder. It is a program
// of its own so that ortrun does not carry a Markdown parser.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"ortrun/internal/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: manpages FOLDER VERSION")
	}
	// These would become the defaults of their flags.
	for _, name := range []string{"ORTRUN_MODEL", "ORTRUN_ORT_LIB", "ORTRUN_OFFLINE"} {
		_ = os.Unsetenv(name)
	}
	root := cli.Tree()
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Source: "ortrun " + os.Args[2], Manual: "ortrun manual"}
	if err := doc.GenManTree(root, header, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
