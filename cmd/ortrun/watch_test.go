//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"ortrun/internal/result"
	"ortrun/internal/session/ortlib/ortlibtest"
)

// writeSlowly writes a file in three parts. Some writers close it between the parts, so
// that only its content shows that it is not complete.
func writeSlowly(path string, data []byte, pause time.Duration, reopen bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	for part := range slices.Chunk(data, len(data)/3+1) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		if _, err := file.Write(part); err != nil {
			return err
		}
		if reopen {
			file.Close()
		} else {
			defer file.Close()
		}
		time.Sleep(pause)
	}
	return nil
}

func noisyJPEG(random *rand.Rand) []byte {
	picture := image.NewGray(image.Rect(0, 0, 64, 48))
	for i := range picture.Pix {
		picture.Pix[i] = uint8(random.Uint32())
	}
	var file bytes.Buffer
	_ = jpeg.Encode(&file, picture, nil)
	return file.Bytes()
}

func TestSlowFilesInAWatchedFolderGetOneRecordEach(t *testing.T) {
	const files = 1000
	inbox, out := t.TempDir(), filepath.Join(t.TempDir(), "out.jsonl")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	env := append(os.Environ(), "ORTRUN_ORT_LIB="+ortlibtest.Library(t), "ORTRUN_CACHE="+t.TempDir(), "ORTRUN_OFFLINE=1")
	start := func() *exec.Cmd {
		cmd := exec.CommandContext(ctx, "ortrun", "infer", "-m", "demo", "--watch", inbox, "-o", out)
		cmd.Env, cmd.Stderr = env, t.Output()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd
	}
	awaitRecords := func(count int) {
		for ctx.Err() == nil {
			if data, _ := os.ReadFile(out); bytes.Count(data, []byte("\n")) >= count {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}

	job := start()
	random := rand.New(rand.NewPCG(1, 2))
	var writers sync.WaitGroup
	for i := range files {
		data, delay := noisyJPEG(random), time.Duration(random.IntN(6000))*time.Millisecond
		pause := time.Duration(random.IntN(100)) * time.Millisecond
		if i%5 == 0 { // longer than a picture must be unchanged
			pause += 1500 * time.Millisecond
		}
		writers.Go(func() {
			time.Sleep(delay)
			path := filepath.Join(inbox, fmt.Sprint(i%7), fmt.Sprintf("%d.jpg", i))
			if err := writeSlowly(path, data, pause, i%2 == 0); err != nil {
				t.Error(err)
			}
		})
	}
	awaitRecords(files / 5)
	_ = job.Process.Kill()
	_ = job.Wait()
	job = start()
	writers.Wait()
	awaitRecords(files)
	time.Sleep(2 * time.Second) // a record too many would come now
	_ = job.Process.Signal(syscall.SIGTERM)
	_ = job.Wait()
	if job.ProcessState.ExitCode() != 143 {
		t.Errorf("it ended with %v, want exit code 143", job.ProcessState)
	}

	data, _ := os.ReadFile(out)
	seen := map[string]bool{}
	for rec, err := range result.ReadRecords(bytes.NewReader(data)) {
		if err != nil || rec.Error != "" || seen[rec.Source] {
			t.Fatalf("got a bad or repeated record: %+v, %v", rec, err)
		}
		seen[rec.Source] = true
	}
	if len(seen) != files {
		t.Errorf("%d files have a record, want %d", len(seen), files)
	}
}
