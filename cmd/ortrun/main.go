// Command ortrun runs ONNX models from the shell.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"ortrun/internal/cli"
)

func main() {
	ctx, cancel := context.WithCancelCause(context.Background())
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		number, _ := (<-stop).(syscall.Signal)
		signal.Stop(stop) // a second signal kills at once
		cancel(cli.Interrupt(number))
	}()
	// With SIGPIPE caught, a closed stdout is an ordinary write error, so that
	// half-written files are cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
