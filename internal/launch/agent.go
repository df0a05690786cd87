package launch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/transport"
)

type action string

const (
	check  action = "check"
	start  action = "start"
	stop   action = "stop"
	status action = "status"
)

// A request asks a host to act on its daemons. Over ssh it goes to standard input, where
// other users cannot see it.
type request struct {
	Action action
	Host   string
	Roles  []daemon.Role

	// Settings are as written, so that ${user.home} is the host's own.
	Settings map[string]string
	// A check installs these: the secret, its digest, and the other files of the configuration directory.
	Secret, Digest []byte
	Files          map[string][]byte
}

type reply struct {
	Reports []Report
	Error   string
}

// ServeAgent is the far end of ssh: it answers one request from in with one line on out.
func ServeAgent(ctx context.Context, in io.Reader, out io.Writer) error {
	var r request
	if err := json.NewDecoder(in).Decode(&r); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	var answer reply
	m, err := adopt(r)
	if err == nil {
		answer.Reports, err = m.perform(ctx, r)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	fmt.Fprintln(out) // A login script may have left a line unfinished.
	return json.NewEncoder(out).Encode(answer)
}

// adopt makes this host's settings and secret the requester's.
func adopt(r request) (m Machine, err error) {
	if m.Conf, err = conf.New(r.Settings); err != nil {
		return m, err
	}
	if m.Binary, err = os.Executable(); err != nil {
		return m, err
	}
	m.ConfDir, err = filepath.Abs(filepath.Join(conf.StateDir.Get(m.Conf), "conf-copy"))
	if err != nil || r.Action != check {
		return m, err
	}
	secret, err := transport.AdoptSecret(m.Conf, r.Secret)
	if err != nil {
		return m, err
	}
	if !bytes.Equal(digest(secret), r.Digest) {
		return m, fmt.Errorf("%s there holds another cluster's secret: delete it, or give this cluster another %s", conf.SecretFile.Get(m.Conf), conf.StateDir.Key)
	}
	files := map[string][]byte{"core-site.xml": siteXML(r.Settings)}
	maps.Copy(files, r.Files)
	return m, mirror(m.ConfDir, files)
}

func digest(secret transport.Secret) []byte { return secret.Derive("digest") }

func siteXML(settings map[string]string) []byte {
	return append([]byte("<!-- Written by millrace cluster start, which will overwrite any change. -->\n"), conf.Marshal(settings)...)
}

// mirror makes dir hold just these files. Hosts that share dir may do so at the same time.
func mirror(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, data := range files {
		// A topology script must be executable.
		if err := renameio.WriteFile(filepath.Join(dir, filepath.Base(name)), data, 0o700, renameio.WithTempDir(dir)); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if _, wanted := files[entry.Name()]; !wanted && entry.Name()[0] != '.' {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (m Machine) perform(ctx context.Context, r request) ([]Report, error) {
	if r.Action == check {
		return nil, m.check(r.Host)
	}
	ids, err := m.identities(r)
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(ids))
	var all sync.WaitGroup
	for i, id := range ids {
		all.Go(func() {
			switch r.Action {
			case start:
				reports[i] = m.Start(ctx, id)
			case stop:
				reports[i] = m.Stop(ctx, id)
			default:
				reports[i] = m.Status(id)
			}
		})
	}
	all.Wait()
	return reports, nil
}

func (m Machine) identities(r request) ([]daemon.Identity, error) {
	c, err := m.Conf.With(map[string]string{conf.DaemonHost.Key: r.Host})
	if err != nil {
		return nil, err
	}
	ids := make([]daemon.Identity, len(r.Roles))
	for i, role := range r.Roles {
		if ids[i], err = daemon.Identify(c, role); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (m Machine) check(host string) error {
	dir := conf.StateDir.Get(m.Conf)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe string
		if probe, err = os.MkdirTemp(dir, ".probe"); err == nil {
			err = os.Remove(probe)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: set %s to a directory that can be written", err, conf.StateDir.Key)
	}
	host = cmp.Or(conf.BindHost.Get(m.Conf), host)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return fmt.Errorf("%w: give the host that address, or set %s", err, conf.BindHost.Key)
	}
	return listener.Close()
}
