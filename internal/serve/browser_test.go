//go:build unix

package serve

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"ortrun/internal/base/testenv"
)

var screenshots = flag.String("screenshots", "", "write pictures of the page to this `folder`")

// A browser is a tab of Chromium, driven by its DevTools protocol through two pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

func openBrowser(t *testing.T, address string) *browser {
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(), "--window-size=1100,800",
		"--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // without which it refuses to run as root
	}
	in, commands, errIn := os.Pipe()
	replies, out, errOut := os.Pipe()
	cmd := exec.Command(testenv.Program(t, "chromium"), args...)
	cmd.ExtraFiles = []*os.File{in, out}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmp.Or(errIn, errOut, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	in.Close()
	out.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its helpers too, which write to the profile
		_ = cmd.Wait()                                      // it reports the signal
		commands.Close()
		replies.Close()
	})
	_ = replies.SetReadDeadline(time.Now().Add(3 * time.Minute)) // a pipe has deadlines

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	tab := b.call("Target.createTarget", object{"url": "about:blank"})
	b.session = b.call("Target.attachToTarget", object{"targetId": tab["targetId"], "flatten": true})["sessionId"].(string)
	b.call("Log.enable", object{})
	b.call("Runtime.enable", object{})
	b.call("Page.navigate", object{"url": address})
	return b
}

// call fails the test if the page has thrown an exception or broken its security policy.
func (b *browser) call(method string, parameters object) object {
	b.t.Helper()
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": parameters, "sessionId": b.session}
	if b.session == "" {
		delete(command, "sessionId")
	}
	fmt.Fprintf(b.commands, "%s\x00", must(json.Marshal(command)))
	for {
		line := must(b.replies.ReadBytes(0))
		var reply struct {
			ID                    int
			Method                string
			Result, Error, Params object
		}
		if err := json.Unmarshal(line[:len(line)-1], &reply); err != nil || reply.Error != nil {
			b.t.Fatalf("%s: %s, %v", method, line, err)
		}
		if reply.Method == "Runtime.exceptionThrown" || lookUp(reply.Params, "entry")["source"] == "security" {
			b.t.Errorf("the browser reports %s", line)
		}
		if reply.ID == b.lastID {
			return reply.Result
		}
	}
}

// run evaluates JavaScript in the page, and returns its value as text.
func (b *browser) run(script string) string {
	b.t.Helper()
	return fmt.Sprint(lookUp(b.call("Runtime.evaluate", object{"expression": script, "returnByValue": true}), "result")["value"])
}

// awaitText waits until the page shows some text.
func (b *browser) awaitText(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%s)", must(json.Marshal(text))))
}

func (b *browser) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.run(condition) != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never saw %s; the page says:\n%s", condition, b.run("document.body.innerText"))
		}
	}
}

// drop drags a file from the desktop onto the page.
func (b *browser) drop(file string) {
	data := object{"items": []any{}, "files": []string{must(filepath.Abs(file))}, "dragOperationsMask": 1}
	for _, step := range []string{"dragEnter", "dragOver", "drop"} {
		b.call("Input.dispatchDragEvent", object{"type": step, "x": 300, "y": 150, "data": data})
	}
}

// enter types into the field that has the focus, and presses Enter.
func (b *browser) enter(text string) {
	b.call("Input.insertText", object{"text": text})
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
}

func (b *browser) choose(id, value string) {
	b.run(fmt.Sprintf(`{const field = document.getElementById(%q); field.value = %q; field.dispatchEvent(new Event("change"))}`, id, value))
}

func (b *browser) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	picture := must(base64.StdEncoding.DecodeString(b.call("Page.captureScreenshot", object{})["data"].(string)))
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o666); err != nil {
		b.t.Error(err)
	}
}
