package tensor

import (
	"strings"
	"testing"
)

func TestMoreThanTheMachineHasIsRefused(t *testing.T) {
	memory := totalMemory()
	if err := checkRoom(Uint8, []int{min(memory, MaxBytes)}); err != nil || memory < 64<<20 {
		t.Errorf("with %d bytes of memory: %v", memory, err)
	}
	if _, err := New(Uint8, memory+1); err == nil || !strings.Contains(err.Error(), "GiB") {
		t.Errorf("got %v", err)
	}
}
