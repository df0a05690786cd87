package dfs

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	krb "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/millrace-project/millrace/conf"
)

func usesKerberos(c *conf.Conf) bool {
	return strings.EqualFold(conf.Authentication.Get(c), "kerberos")
}

// A kerberosLogin says where credentials are: in files, or carried in settings.
type kerberosLogin struct {
	principal, keytabFile, cacheName, configFile string

	sealed  bool
	carried string // The configuration and the keytab or ticket cache, in base64, with a colon between.
}

func newKerberosLogin(c *conf.Conf) kerberosLogin {
	return kerberosLogin{
		principal:  conf.KerberosPrincipal.Get(c),
		keytabFile: conf.KerberosKeytab.Get(c),
		cacheName:  cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())),
		configFile: cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"),
		sealed:     conf.IdentitySealed.Get(c),
		carried:    conf.KerberosCredentials.Get(c),
	}
}

// load returns the Kerberos configuration, and the keytab or else the ticket cache.
func (k kerberosLogin) load() (settings, secret []byte, err error) {
	if k.sealed {
		first, second, found := strings.Cut(k.carried, ":")
		if !found {
			return nil, nil, errors.New("the job was submitted without Kerberos credentials; run kinit and submit it again")
		}
		if settings, err = base64.StdEncoding.DecodeString(first); err == nil {
			secret, err = base64.StdEncoding.DecodeString(second)
		}
		return settings, secret, err
	}
	if settings, err = os.ReadFile(k.configFile); err != nil {
		return nil, nil, fmt.Errorf("%w; KRB5_CONFIG says where the Kerberos configuration is", err)
	}
	if k.keytabFile != "" {
		secret, err = k.loadKeytab()
		return settings, secret, err
	}
	file := strings.TrimPrefix(k.cacheName, "FILE:")
	if secret, err = os.ReadFile(file); err != nil {
		return nil, nil, fmt.Errorf("no Kerberos ticket in a file (%w); run kinit with KRB5CCNAME=FILE:PATH, or set %s and %s", err, conf.KerberosKeytab.Key, conf.KerberosPrincipal.Key)
	}
	return settings, secret, nil
}

// loadKeytab keeps only the principal's own keys, since the result may travel.
func (k kerberosLogin) loadKeytab() ([]byte, error) {
	table, err := keytab.Load(k.keytabFile)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a keytab", k.keytabFile) // The library's message quotes the file.
	}
	name, _, _ := strings.Cut(k.principal, "@")
	for i := len(table.Entries) - 1; i >= 0; i-- {
		if strings.Join(table.Entries[i].Principal.Components, "/") != name {
			table.Entries = slices.Delete(table.Entries, i, i+1)
		}
	}
	if len(table.Entries) == 0 {
		return nil, fmt.Errorf("%s has no key for %s=%q", k.keytabFile, conf.KerberosPrincipal.Key, k.principal)
	}
	return table.Marshal()
}

func parseCache(data []byte) (cache *credentials.CCache, err error) {
	defer func() {
		if recover() != nil || err != nil { // The library indexes past the end of a short file.
			err = errors.New("the Kerberos ticket cache is damaged; run kinit")
		}
	}()
	cache = new(credentials.CCache)
	return cache, cache.Unmarshal(data)
}

// user returns the principal's first component, which is Hadoop's default name for it.
func (k kerberosLogin) user() string {
	name := k.principal
	if k.keytabFile == "" {
		_, secret, _ := k.load()
		if cache, err := parseCache(secret); err == nil {
			name = cache.GetClientPrincipalName().PrincipalNameString()
		}
	}
	return name[:strings.IndexAny(name+"@", "/@")]
}

func (k kerberosLogin) client() (*krb.Client, error) {
	text, secret, err := k.load()
	if err != nil {
		return nil, err
	}
	settings, err := config.NewFromString(string(text))
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("%s: %w", k.configFile, err)
	}
	// Active Directory does not negotiate FAST.
	noFAST := krb.DisablePAFXFAST(true)
	if k.keytabFile == "" {
		cache, err := parseCache(secret)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(cache.GetEntries(), func(c *credentials.Credential) bool { return c.EndTime.After(time.Now()) }) {
			return nil, errors.New("the Kerberos ticket has expired; run kinit")
		}
		return krb.NewFromCCache(cache, settings, noFAST)
	}
	table := keytab.New()
	if table.Unmarshal(secret) != nil || len(table.Entries) == 0 {
		return nil, errors.New("the keytab is damaged")
	}
	name, realm, _ := strings.Cut(k.principal, "@")
	client := krb.NewWithKeytab(name, cmp.Or(realm, table.Entries[0].Principal.Realm), table, settings, noFAST)
	if err := client.Login(); err != nil {
		return nil, fmt.Errorf("logging in to Kerberos as %s: %w", k.principal, err)
	}
	return client, nil
}
