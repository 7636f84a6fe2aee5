// Command ortrun runs ONNX models from the shell.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"ortrun/internal/cli"
)

// echo is how long a repeated signal counts as the same one: timeout(1) signals
// its child, and then the child's group.
const echo = time.Second

func main() {
	ctx, cancel := context.WithCancelCause(context.Background())
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(stop, syscall.SIGHUP)
	}
	go func() {
		number, _ := (<-stop).(syscall.Signal)
		cancel(cli.Interrupt(number))
		time.AfterFunc(echo, func() { signal.Stop(stop) }) // the next one kills
		time.AfterFunc(cli.Grace(os.Args[1:]), func() { os.Exit(cli.Interrupt(number).ExitCode()) })
	}()
	// With SIGPIPE caught, a closed stdout is an ordinary write error, so that
	// half-written files are cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
