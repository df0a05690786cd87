package launch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/console"
)

// An sshHost is a machine on which this binary, copied there, acts as agent.
type sshHost struct {
	name, command string
	// binary is the agent's path there, as a shell word. It is empty until install.
	binary string
}

// run runs a one-line sh script, whatever the login shell is, and returns its last line of output.
func (h *sshHost) run(ctx context.Context, script string, stdin io.Reader) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+h.command+` "$@"`, "sh", h.name, "sh -c "+console.ShellWord(script))
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	cmd.WaitDelay = time.Second // A shared ssh connection may keep the pipes open.
	output, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		problem := cmp.Or(strings.TrimSpace(stderr.String()), err.Error())
		if cmd.ProcessState.ExitCode() == 255 {
			problem += fmt.Sprintf("\n`ssh %s true` must work without asking anything: see ssh-copy-id and %s", h.name, conf.SSHCommand.Key)
		}
		return "", errors.New(problem)
	}
	text := strings.TrimSpace(string(output))
	return text[strings.LastIndexByte(text, '\n')+1:], nil
}

// install copies the binary unless the host has it. Its name there holds its hash, so a
// running daemon's is never overwritten, and the agent is always the requester's release.
func (h *sshHost) install(ctx context.Context, c *conf.Conf, binary, hash string) error {
	dir := console.ShellWord(conf.InstallDir.Get(c))
	if !path.IsAbs(conf.InstallDir.Get(c)) {
		dir = `"$HOME"/` + dir
	}
	target := dir + "/millrace-" + hash
	answer, err := h.run(ctx, fmt.Sprintf(`echo; if test -x %s; then echo installed; else uname -sm; fi`, target), nil)
	if err != nil {
		return err
	}
	platform := strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(answer))
	switch platform {
	case "installed":
	case runtime.GOOS + "/" + runtime.GOARCH:
		if err := h.upload(ctx, binary, dir, target); err != nil {
			return fmt.Errorf("copying the binary: %w", err)
		}
	default:
		target = "millrace"
		if _, err := h.run(ctx, "command -v millrace", nil); err != nil {
			return fmt.Errorf("it is %s, so this binary cannot run there: put a millrace built for it on its PATH", platform)
		}
	}
	h.binary = target
	return nil
}

func (h *sshHost) upload(ctx context.Context, binary, dir, target string) error {
	f, err := os.Open(binary)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// cat cannot tell a lost connection from the end, hence the size.
	_, err = h.run(ctx, fmt.Sprintf(`mkdir -p %[1]s && find %[1]s -name 'millrace-????????????????' -mtime +30 -exec rm -f {} + && `+
		`part=$(mktemp %[2]s.XXXXXX) && trap 'rm -f "$part"' EXIT && cat >"$part" && test $(wc -c <"$part") -eq %[3]d && `+
		`chmod 755 "$part" && mv -f "$part" %[2]s`, dir, target, info.Size()), f)
	return err
}

func (h *sshHost) perform(ctx context.Context, r request) ([]Report, error) {
	input, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	line, err := h.run(ctx, "exec "+h.binary+" daemon agent", bytes.NewReader(input))
	if err != nil {
		return nil, err
	}
	var answer reply
	if err := json.Unmarshal([]byte(line), &answer); err != nil {
		return nil, fmt.Errorf("unexpected answer %.200q", line)
	} else if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	return answer.Reports, nil
}

func hashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}
