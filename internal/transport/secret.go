package transport

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"time"

	"github.com/millrace-project/millrace/conf"
)

// minSecretLength keeps out passwords: anyone who can connect may test guesses offline.
const minSecretLength = 32

// A Secret is what every member of a cluster knows. Printing one does not reveal it.
type Secret struct {
	// derive hides the text from fmt and slog, which would print a field.
	derive func(purpose string) []byte
}

// NewSecret returns a random secret that is stored nowhere.
func NewSecret() Secret { return secretFrom([]byte(randomSecretText())) }

func randomSecretText() string { return rand.Text() + rand.Text() }

func secretFrom(text []byte) Secret {
	return Secret{func(purpose string) []byte {
		key, err := hkdf.Key(sha256.New, text, nil, "millrace "+purpose, 32)
		if err != nil {
			panic(err) // Only for lengths that SHA-256 cannot supply.
		}
		return key
	}}
}

// Derive returns a 32-byte key, which reveals neither the secret nor the key for another purpose.
func (s Secret) Derive(purpose string) []byte { return s.derive(purpose) }

// LoadSecret reads the file named by [conf.SecretFile]. If there is none, the error matches [fs.ErrNotExist].
func LoadSecret(c *conf.Conf) (Secret, error) {
	path := conf.SecretFile.Get(c)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Secret{}, fmt.Errorf("no cluster secret (%w): start the cluster, copy the file from its master, or set %s", err, conf.SecretFile.Key)
	} else if err != nil {
		return Secret{}, fmt.Errorf("cluster secret: %w", err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Secret{}, fmt.Errorf("cluster secret: %w", err)
	}
	if info.Mode().Perm()&0o007 != 0 {
		return Secret{}, fmt.Errorf("the cluster secret is open to every user of this host: run chmod 600 %s", path)
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(text) < minSecretLength {
		return Secret{}, fmt.Errorf("the cluster secret in %s is shorter than %d characters: fill it from `openssl rand -hex 32`, or delete it and restart the master", path, minSecretLength)
	}
	return secretFrom(text), nil
}

// EnsureSecret is [LoadSecret] for masters: it first makes the file if there is none.
// Processes that do so at the same time get the same secret.
func EnsureSecret(c *conf.Conf) (Secret, error) {
	if secret, err := LoadSecret(c); !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	return AdoptSecret(c, []byte(randomSecretText()+"\n"))
}

// AdoptSecret writes text as the secret file unless there is one, and loads that file.
func AdoptSecret(c *conf.Conf, text []byte) (Secret, error) {
	if err := createSecretFile(conf.SecretFile.Get(c), text); err != nil && !errors.Is(err, fs.ErrExist) {
		return Secret{}, fmt.Errorf("making the cluster secret: %w", err)
	}
	return LoadSecret(c)
}

func createSecretFile(path string, text []byte) error {
	if _, err := os.Stat(path); err == nil {
		return fs.ErrExist // Its directory may be read-only.
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".secret")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Link(f.Name(), path) // Unlike a rename, it never replaces another's file.
}

// tlsConfig serves both ends. Every member derives the same key pair, and accepts only a
// peer that proves it holds that key, so neither host names nor clocks play a part.
func (s Secret) tlsConfig() *tls.Config {
	private := ed25519.NewKeyFromSeed(s.Derive("tls"))
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Unix(0, 0), NotAfter: time.Unix(1<<33, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		panic(err) // The template is fixed.
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true, // VerifyConnection takes the place of a chain of trust.
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrWrongSecret
			}
			return nil
		},
	}
}
