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
