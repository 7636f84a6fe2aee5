package atomicfile

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// A hidden file is called .ortrun-RANDOM-HOST-PID.EXT, so that a later process can
// tell whether its writer is still at work. Older versions left out HOST and PID.
var tempPattern = regexp.MustCompile(`^\.ortrun-[A-Z2-7]{12}(?:-([0-9a-f]{8})-([0-9]{1,9}))?(?:\.[^.]*)?$`)

// abandonedAfter is how long a hidden file must have been unchanged where its
// writer cannot be asked after, because it ran on another machine.
const abandonedAfter = 24 * time.Hour

// host identifies the set of processes in which a pid has a meaning. Containers
// may share a host name, but not their pid namespace.
var host = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid") // only Linux has it
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(name+namespace)))
})

func tempName(ext string) string {
	const longestExt = 16 // what follows the last dot of a name may be most of it
	if len(ext) > longestExt {
		ext = ""
	}
	return fmt.Sprintf(".ortrun-%s-%s-%d%s", rand.Text()[:12], host(), os.Getpid(), ext)
}

var swept sync.Map // the folders, as keys

// sweepOnce removes the hidden files that killed processes left in dir. It is a
// courtesy, so it ignores every failure.
func sweepOnce(dir string) {
	if _, done := swept.LoadOrStore(dir, nil); done {
		return
	}
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(1024)
		for _, name := range names {
			if name[0] == '.' && isAbandoned(dir, name) {
				_ = os.RemoveAll(filepath.Join(dir, name)) // MakeDir leaves a folder
			}
		}
	}
}

func isAbandoned(dir, name string) bool {
	parts := tempPattern.FindStringSubmatch(name)
	if parts == nil {
		return false
	}
	if pid, err := strconv.Atoi(parts[2]); err == nil && parts[1] == host() {
		return !isRunning(pid)
	}
	info, err := os.Lstat(filepath.Join(dir, name))
	return err == nil && info.Mode().IsRegular() && time.Since(info.ModTime()) > abandonedAfter
}
