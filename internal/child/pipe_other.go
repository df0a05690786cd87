//go:build !linux

package child

import "os"

func enlarge(*os.File) {}
