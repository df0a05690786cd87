package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/vfs"
)

// Every file starts with eight bytes that say what it is, a 4-byte version, and the CRC32C of
// those twelve, which tells a later version from a damaged one. Numbers are big-endian.
const (
	version      = 1
	preambleSize = 16

	imageMagic = "MRNNIMG\n"
	logMagic   = "MRNNLOG\n"
	voteMagic  = "MRNNVOT\n"
)

var errDamaged = errors.New("damaged")

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func appendChecksum(data []byte) []byte { return binary.BigEndian.AppendUint32(data, checksum(data)) }

// cutChecksum undoes appendChecksum.
func cutChecksum(data []byte) ([]byte, error) {
	end := len(data) - 4
	if end < 0 || checksum(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, fmt.Errorf("%w: its checksum does not match", errDamaged)
	}
	return data[:end], nil
}

func preamble(magic string) []byte {
	return appendChecksum(binary.BigEndian.AppendUint32([]byte(magic), version))
}

func checkPreamble(data []byte, magic string) error {
	if len(data) < preambleSize || string(data[:len(magic)]) != magic {
		return fmt.Errorf("%w, or another kind of file: it does not start with %q", errDamaged, magic)
	}
	if _, err := cutChecksum(data[:preambleSize]); err != nil {
		return err
	}
	if found := binary.BigEndian.Uint32(data[len(magic):]); found > version {
		return fmt.Errorf("written in format version %d, and this release reads up to %d: run a newer Millrace", found, version)
	}
	return nil
}

// unseal returns what lies between the preamble and the checksum of a file that is written whole.
func unseal(data []byte, magic string) ([]byte, error) {
	if err := checkPreamble(data, magic); err != nil {
		return nil, err
	}
	data, err := cutChecksum(data)
	if err != nil || len(data) < preambleSize {
		return nil, fmt.Errorf("%w: it is cut short or its checksum does not match", errDamaged)
	}
	return data[preambleSize:], nil
}

// A series is the files of one kind, each named for a log index.
type series struct {
	disk        vfs.FS
	dir, prefix string
}

func (s series) path(index uint64) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s%020d", s.prefix, index))
}

// list returns the indexes in rising order, and removes what a crash left half written.
func (s series) list() ([]uint64, error) {
	names, err := s.disk.List(s.dir)
	var indexes []uint64
	for _, name := range names {
		if digits, ours := strings.CutPrefix(name, s.prefix); ours {
			if index, err := strconv.ParseUint(digits, 10, 64); err == nil {
				indexes = append(indexes, index)
			} else if strings.HasSuffix(name, vfs.TempSuffix) {
				_ = s.disk.Remove(filepath.Join(s.dir, name))
			}
		}
	}
	return indexes, err
}
