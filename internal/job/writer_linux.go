package job

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriter asks for a lease, which Linux refuses while a file is open for writing. It
// tells only the file's owner or root, and closing the file ends the lease.
func hasWriter(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	if isOnNetwork(file) {
		return false
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}

// isOnNetwork tells the file systems that refuse a lease for reasons of their own, with the same error.
func isOnNetwork(file *os.File) bool {
	var system unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &system); err != nil {
		return true
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return true
	}
	return false
}
