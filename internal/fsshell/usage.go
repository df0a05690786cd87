package fsshell

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/dfs"
)

// amount shows a number in full, or rounded under -h.
func (s *shell) amount(n int64) string {
	if s.has("h") {
		return rounded(n)
	}
	return strconv.FormatInt(n, 10)
}

// rounded gives "1 K" for an exact multiple of a binary prefix, and otherwise "1.5 K".
func rounded(n int64) string {
	if n < 0 {
		return "-" + rounded(-n)
	} else if n < 1024 {
		return strconv.FormatInt(n, 10)
	}
	power := (bits.Len64(uint64(n)) - 1) / 10
	if unit := int64(1) << (10 * power); n%unit == 0 {
		return fmt.Sprintf("%d %c", n/unit, " KMGTPE"[power])
	}
	tenths := math.Round(math.Ldexp(float64(n), -10*power) * 10)
	if tenths >= 10240 {
		tenths, power = 10, power+1
	}
	return fmt.Sprintf("%.1f %c", tenths/10, " KMGTPE"[power])
}

// table prints rows in columns. All but the first are aligned to the right if right is set.
func (s *shell) table(rows [][]string, right bool) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			if right && i > 0 {
				row[i] = fmt.Sprintf("%*s", widths[i], cell)
			} else if i < len(row)-1 {
				row[i] = fmt.Sprintf("%-*s", widths[i], cell)
			}
		}
		s.printf("%s\n", strings.Join(row, "  "))
	}
}

func (s *shell) du(args []string) error {
	var rows [][]string
	if s.has("v") {
		rows = append(rows, []string{"SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"})
	}
	measure := func(it item) error {
		sum, err := dfs.Summarize(s.ctx, it.fsys, it.Info)
		if err == nil {
			rows = append(rows, []string{s.amount(sum.Bytes), s.amount(sum.Stored), it.shown})
		}
		return err
	}
	defer func() { s.table(rows, false) }()
	return s.each(s.existing(s.conf, orHere(args)), func(it item) error {
		if s.has("s") || !it.IsDir() {
			return measure(it)
		}
		children, err := s.children(it)
		s.report(err)
		return s.each(children, measure)
	})
}

func (s *shell) df(args []string) error {
	if len(args) == 0 {
		args = []string{"/"}
	}
	rows := [][]string{{"Filesystem", "Size", "Used", "Available", "Use%"}}
	defer func() {
		if len(rows) > 1 {
			s.table(rows, true)
		}
	}()
	return s.each(s.existing(s.conf, args), func(it item) error {
		editor, err := ability[dfs.Editor](it)
		if err != nil {
			return err
		}
		space, err := editor.Space(s.ctx, it.Name)
		if err != nil {
			return err
		}
		uri := it.fsys.URI()
		if dfs.IsLocal(it.fsys) {
			uri += "/"
		}
		percent := math.Round(100 * float64(space.Used) / float64(max(space.Capacity, 1)))
		rows = append(rows, []string{uri, s.amount(space.Capacity), s.amount(space.Used), s.amount(space.Free), fmt.Sprint(percent, "%")})
		return nil
	})
}

func (s *shell) count(args []string) error {
	line := func(quotas [4]string, dirs, files, bytes, name string) {
		if s.has("q", "u") {
			s.printf("%12s %15s %15s %15s ", quotas[0], quotas[1], quotas[2], quotas[3])
		}
		if !s.has("u") {
			s.printf("%12s %12s %18s ", dirs, files, bytes)
		}
		s.printf("%s\n", name)
	}
	if s.has("v") {
		line([4]string{"QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"}, "DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE", "PATHNAME")
	}
	return s.each(s.existing(s.conf, orHere(args)), func(it item) error {
		sum, err := dfs.Summarize(s.ctx, it.fsys, it.Info)
		if err != nil {
			return err
		}
		quotas := [4]string{"none", "inf", "none", "inf"}
		if sum.NameQuota > 0 {
			quotas[0], quotas[1] = s.amount(sum.NameQuota), s.amount(sum.NameQuota-sum.Dirs-sum.Files)
		}
		if sum.SpaceQuota >= 0 {
			quotas[2], quotas[3] = s.amount(sum.SpaceQuota), s.amount(sum.SpaceQuota-sum.Stored)
		}
		line(quotas, s.amount(sum.Dirs), s.amount(sum.Files), s.amount(sum.Bytes), it.shown)
		return nil
	})
}
