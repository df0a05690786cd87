package driver

import (
	"maps"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/runner"
)

func TestDescribeMasksSecretsAlone(t *testing.T) {
	c, err := conf.New(map[string]string{"db.password": "hunter2", "db.url": "db://me:hunter2@host", "max.tokens": "1000000"})
	if err != nil {
		t.Fatal(err)
	}
	command := []string{"job", "--api-token=abc", "http://host/?token=abc", "/data/token/dt=1", "max.tokens=1000000"}
	got := describe(c, Options{}, command, runner.Masker(runner.SecretValues(c, nil)))
	if want := map[string]string{"db.password": "********", "db.url": "db://me:********@host", "max.tokens": "1000000"}; !maps.Equal(got.Settings, want) {
		t.Errorf("the settings are %q", got.Settings)
	}
	if want := []string{"job", "--api-token=********", "http://host/?token=********", "/data/token/dt=1", "max.tokens=1000000"}; !slices.Equal(got.Command, want) {
		t.Errorf("the command is %q", got.Command)
	}
}

func TestSecretsOfEveryLengthAndSpellingAreMasked(t *testing.T) {
	c, err := conf.New(map[string]string{
		"db.password": "x9z", "use.token": "true", "empty.password": "",
		"db.url": "pg://me:inurl@host/db?user=me&password=inquery", "mapreduce.map.env": "A=b,API_TOKEN=in-env",
		"in": "s3a://key:with/slash@bucket", "mysql": "me:inmysql@tcp(host)/db", "pg": "user=me password='with space'",
		"load": "load.py --dsn='host=db password=inquotes'", "url": "mysql://me:behindscheme@tcp(host)/db",
		"token.column": "3", "stop.token": "the", "path": "hdfs://host:9000/mail/me@example",
	})
	if err != nil {
		t.Fatal(err)
	}
	masker := runner.Masker(runner.SecretValues(c, map[string]string{"PIN": "4711", "ODD": "a<b c/d", "KEY": "{\n  k7\n}\n"}))
	for _, secret := range []string{"x9z", "inurl", "inquery", "in-env", "with/slash", "inmysql", "inquotes", "behindscheme", "with space", "4711", "NDcxMQ==", "k7", "a%3Cb+c%2Fd", "a%3Cb%20c%2Fd", `a\u003cb c/d`} {
		if got := masker.Replace("{true pin" + secret + "}"); got != "{true pin********}" {
			t.Errorf("%s became %s", secret, got)
		}
	}
	if result := "the 3 in hdfs://host:9000/mail/me@example"; masker.Replace(result) != result {
		t.Errorf("a result became %s", masker.Replace(result))
	}
	got := describe(c, Options{}, []string{"job", "--password", "abc", "pg://you:other@host:5432/db", "out"}, masker)
	if want := []string{"job", "--password", "********", "pg://you:********@host:5432/db", "out"}; !slices.Equal(got.Command, want) {
		t.Errorf("the command is %q", got.Command)
	}
}
