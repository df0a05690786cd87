package commit

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/millrace-project/millrace/dfs"
)

// A manifest is stored as text, with strings quoted as in Go, so that any name survives:
//
//	millrace commit 1 "JOB"
//	VERB "NAME" "UPLOAD ID" "TOKEN" "PART PART ..."     (a line for each step)
//	end
type manifest struct {
	job   string
	steps []step
}

const (
	manifestVersion = 1
	headerLine      = "millrace commit %d %q\n"
	stepLine        = "%s %q %q %q %q\n"
	endLine         = "end\n"
)

// A step changes one name, which is relative to the output; "." is the output itself.
type step struct {
	verb   verb
	name   string
	upload dfs.Upload // Without its Name, so that a manifest survives a move of its directory.
}

type verb string

const (
	retire  verb = "retire"  // Takes old data out of the output.
	publish verb = "publish" // Puts new data in.
)

// atomic reports whether the commit is one rename, of the output itself.
func (m manifest) atomic() bool { return len(m.steps) == 1 && m.steps[0].name == "." }

func (m manifest) encode() []byte {
	data := fmt.Appendf(nil, headerLine, manifestVersion, m.job)
	for _, s := range m.steps {
		data = fmt.Appendf(data, stepLine, s.verb, s.name, s.upload.ID, s.upload.Token, strings.Join(s.upload.Parts, " "))
	}
	return append(data, endLine...)
}

func readManifest(ctx context.Context, fsys dfs.FS, workspace string) (manifest, error) {
	name := path.Join(workspace, manifestName)
	data, err := dfs.ReadFile(ctx, fsys, name)
	if err != nil {
		return manifest{}, err
	}
	m, err := decodeManifest(string(data))
	if err != nil {
		return manifest{}, fmt.Errorf("%s %w", dfs.Display(fsys, name), err)
	}
	return m, nil
}

func decodeManifest(text string) (m manifest, err error) {
	header, text, _ := strings.Cut(text, "\n")
	var version int
	if _, err := fmt.Sscanf(header, headerLine, &version, &m.job); version > manifestVersion {
		return m, fmt.Errorf("has version %d, which needs a later release of Millrace", version)
	} else if err != nil || strings.Contains(m.job, "/") {
		return m, fmt.Errorf("is damaged at line %d", 1)
	}
	for line := range strings.Lines(text) {
		if line == endLine {
			return m, nil
		}
		var s step
		var parts string
		_, err := fmt.Sscanf(line, stepLine, &s.verb, &s.name, &s.upload.ID, &s.upload.Token, &parts)
		if err != nil || !filepath.IsLocal(s.name) || s.verb != retire && s.verb != publish {
			break
		}
		s.upload.Parts = strings.Fields(parts)
		m.steps = append(m.steps, s)
	}
	return m, fmt.Errorf("is damaged at line %d", len(m.steps)+2)
}
