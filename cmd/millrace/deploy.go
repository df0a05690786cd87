package main

import (
	"context"
	"errors"
)

func (s *submission) deploy(context.Context) error {
	return errors.New("--deploy-mode cluster is not available in this build")
}
