package source

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
)

// Shard is part Index, from 0, of Count. The zero Shard holds every input.
type Shard struct{ Index, Count int }

// Has says whether the input with this name belongs to the shard. The rule is
// a public contract (docs/inputs.md): jobs on different versions must agree.
func (s Shard) Has(name string) bool {
	if s.Count <= 1 {
		return true
	}
	sum := sha256.Sum256([]byte(path.Clean(filepath.ToSlash(name))))
	return binary.BigEndian.Uint64(sum[:])%uint64(s.Count) == uint64(s.Index)
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, max(s.Count, 1)) }

// ParseShard reads "I/N", or asks the scheduler's variables for both numbers
// ("auto") or for I alone ("auto/N").
func ParseShard(spec string, getenv func(string) string) (Shard, error) {
	index, count, _ := strings.Cut(spec, "/")
	if index == "auto" {
		var err error
		index, count, err = scheduled(getenv, count)
		if err != nil {
			return Shard{}, err
		}
		spec = index + "/" + count
	}
	i, errIndex := strconv.Atoi(index)
	n, errCount := strconv.Atoi(count)
	if errIndex != nil || errCount != nil || i < 0 || i >= n {
		return Shard{}, fmt.Errorf("%q is not a shard; expected I/N with I from 0 to N-1, or auto, or auto/N", spec)
	}
	return Shard{i, n}, nil
}

// scheduled finds this task's place in its job. A count that is given makes a
// Slurm array's ids the indexes as they are, so that some may be run again.
func scheduled(getenv func(string) string, given string) (index, count string, err error) {
	switch kubernetes, array := getenv("JOB_COMPLETION_INDEX"), getenv("SLURM_ARRAY_TASK_ID"); {
	case kubernetes != "":
		count = cmp.Or(given, getenv("JOB_COMPLETIONS"))
		if count == "" {
			err = hint.With(errors.New("a Kubernetes Job gives a pod its index, but not the number of shards"),
				"set JOB_COMPLETIONS to the Job's completions, or give --shard auto/N")
		}
		return kubernetes, count, err
	case array != "" && given != "":
		return array, given, nil
	case array != "":
		return slurmArray(getenv)
	case getenv("SLURM_PROCID") != "":
		return getenv("SLURM_PROCID"), cmp.Or(given, getenv("SLURM_STEP_NUM_TASKS"), "1"), nil
	}
	return "", "", hint.With(errors.New("none of JOB_COMPLETION_INDEX, SLURM_ARRAY_TASK_ID and SLURM_PROCID is set"),
		"outside a Kubernetes Indexed Job or a Slurm job, give --shard I/N")
}

func slurmArray(getenv func(string) string) (index, count string, err error) {
	number := func(name string) int {
		n, _ := strconv.Atoi(getenv("SLURM_ARRAY_TASK_" + name)) // 0 fails the checks below
		return n
	}
	first, step, n := number("MIN"), max(number("STEP"), 1), number("COUNT")
	if last := number("MAX"); last != first+(n-1)*step {
		return "", "", hint.With(fmt.Errorf("the Slurm array has %d tasks from %d to %d, so its ids have gaps", n, first, last),
			"to run some of N shards, give --shard auto/N and number the tasks from 0")
	}
	return strconv.Itoa((number("ID") - first) / step), strconv.Itoa(n), nil
}
