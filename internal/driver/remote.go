package driver

import (
	"context"
	"errors"

	"github.com/millrace-project/millrace/conf"
)

// ServeIfExecutor does nothing until tasktrackers exist.
func ServeIfExecutor() {}

func openRemote(context.Context, *Session, *conf.Conf, Options) error {
	return errors.New("this build runs jobs only in local mode")
}
