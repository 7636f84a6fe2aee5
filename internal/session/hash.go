package session

import (
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
)

// A start reads the whole model and its entry in the cache, so all cores hash a part each.
const hashedPart = 8 << 20

// hashParts returns the size, and then the hash of each part of so many bytes.
func hashParts(size int64, hash func(start, end int64) (uint64, error)) ([]uint64, error) {
	sums := make([]uint64, 1+(size+hashedPart-1)/hashedPart)
	sums[0] = uint64(size)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range int64(len(sums) - 1) {
		group.Go(func() (err error) {
			sums[1+i], err = hash(i*hashedPart, min((i+1)*hashedPart, size))
			return err
		})
	}
	return sums, group.Wait()
}

func hashBytes(data []byte) []uint64 {
	sums, _ := hashParts(int64(len(data)), func(start, end int64) (uint64, error) { return xxhash.Sum64(data[start:end]), nil })
	return sums
}

// hashFile hashes all but the last bytes of a file, at the speed of memory.
func hashFile(path string, leave int64) ([]uint64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() < leave {
		return nil, fmt.Errorf("%s is not a file that can be cached", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return hashParts(info.Size()-leave, func(start, end int64) (uint64, error) {
		hash := xxhash.New()
		_, err := io.CopyBuffer(hash, io.NewSectionReader(file, start, end-start), make([]byte, 64<<10))
		return hash.Sum64(), err
	})
}
