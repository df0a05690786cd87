package image

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

const selfExe = "/proc/self/exe"

func findModules() ([]module, error) {
	text, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, fmt.Errorf("finding the program's code (is /proc mounted?): %w", err)
	}
	files, err := parseMaps(string(text))
	if err != nil {
		return nil, err
	}
	own := slices.IndexFunc(files, func(m module) bool { return m.holds(anchor()) })
	if own < 0 {
		return nil, errors.New("the program's code is not mapped from a file; packed executables cannot run jobs")
	}
	exe, err := os.Readlink(selfExe)
	if err != nil {
		return nil, err
	}
	isExe := func(m module) bool { return strings.TrimSuffix(m.path, deleted) == strings.TrimSuffix(exe, deleted) }
	if loader := slices.IndexFunc(files, isExe); loader >= 0 && loader != own {
		return []module{withRelocated(files[own]), withRelocated(files[loader])}, nil
	}
	return []module{withRelocated(files[own])}, nil
}

// withRelocated adds the constants that the dynamic linker fills in. It then protects only their
// whole pages, so the last of them would look like variables. The ELF header is mapped at m.base.
func withRelocated(m module) module {
	start := *(*unsafe.Pointer)(unsafe.Pointer(&m.base))
	header := (*elf.Header64)(start)
	segments := unsafe.Slice((*elf.Prog64)(unsafe.Add(start, header.Phoff)), header.Phnum)
	var shift uintptr
	for _, s := range segments {
		switch kind := elf.ProgType(s.Type); {
		case kind == elf.PT_LOAD && s.Off == 0:
			shift = m.base - uintptr(s.Vaddr)
		case kind == elf.PT_GNU_RELRO:
			m.readOnly = append(m.readOnly, span{shift + uintptr(s.Vaddr), shift + uintptr(s.Vaddr+s.Memsz)})
		}
	}
	return m
}

// deleted ends the name of a mapped file that has since been removed or replaced.
const deleted = " (deleted)"

// parseMaps groups lines of the form "start-end perms offset device inode   path" by file.
func parseMaps(text string) ([]module, error) {
	var files []module
	for line := range strings.Lines(text) {
		fields := strings.SplitN(line, " ", 6)
		if len(fields) < 6 || fields[4] == "0" {
			continue
		}
		first, last, _ := strings.Cut(fields[0], "-")
		start, err1 := strconv.ParseUint(first, 16, 64)
		end, err2 := strconv.ParseUint(last, 16, 64)
		if err := errors.Join(err1, err2); err != nil {
			return nil, fmt.Errorf("reading /proc/self/maps: %w", err)
		}
		path := strings.TrimSuffix(strings.TrimLeft(fields[5], " "), "\n")
		if len(files) == 0 || files[len(files)-1].path != path {
			files = append(files, module{path: path, base: uintptr(start)})
		}
		if m := &files[len(files)-1]; strings.HasPrefix(fields[1], "r-") {
			m.readOnly = append(m.readOnly, span{uintptr(start), uintptr(end)})
		}
	}
	return files, nil
}

// Files returns paths from which the running program can be read: its executable and, if
// that is a loader, the plugin.
func Files() (executable, plugin string, err error) {
	all, err := findModules() // Afresh, to notice a rebuild.
	if err != nil || len(all) == 1 {
		return selfExe, "", err
	}
	if path, gone := strings.CutSuffix(all[0].path, deleted); gone {
		return "", "", fmt.Errorf("%s was removed or rebuilt after the job started; submit it again", path)
	}
	return selfExe, all[0].path, nil
}
