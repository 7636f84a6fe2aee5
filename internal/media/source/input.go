package source

import (
	"fmt"
	"io"
	"os"
)

// ReadInput passes a file, or stdin for "-", to read, and names it in an error.
func ReadInput(name string, stdin io.Reader, read func(io.Reader) error) error {
	in := stdin
	if name == Stdin {
		name = "stdin"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	if err := read(in); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
