// Command getlibrary installs the pinned ONNX Runtime of any platform in a folder.
// ortrun setup does that only for the platform that it runs on.
package main

import (
	"context"
	"log"
	"os"
	"strings"

	"ortrun/internal/session/ortlib"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: getlibrary OS/ARCH cpu|cuda FOLDER")
	}
	platform := strings.ReplaceAll(os.Args[1], "/", "-")
	if err := ortlib.InstallFor(context.Background(), platform, os.Args[2] == "cuda", os.Args[3]); err != nil {
		log.Fatal(err)
	}
}
