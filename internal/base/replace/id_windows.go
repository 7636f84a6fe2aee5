package replace

import (
	"os"
	"syscall"
)

func idOfPath(path string) (fileID, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return fileID{}, false
	}
	file, err := os.Open(path)
	if err != nil {
		return fileID{}, false
	}
	defer file.Close()
	return idOfFile(file)
}

func idOfFile(file *os.File) (fileID, bool) {
	var info syscall.ByHandleFileInformation
	err := syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info)
	number := uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)
	return fileID{uint64(info.VolumeSerialNumber), number}, err == nil
}
