package runner

import (
	"fmt"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// MachineMemory returns the bytes of memory in this machine, or in this process's container if that is less.
func MachineMemory() (int64, error) {
	total, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("finding the size of memory: %w", err)
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total), nil
}
