package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/datanode"
	"github.com/millrace-project/millrace/dfs/namenode"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/transport"
)

func hdfsDaemons() []*cli.Command {
	return []*cli.Command{
		daemonCommand(daemon.NameNode, "run the HDFS master",
			"Serves the namespace at the address in fs.defaultFS. The first start formats an empty\n"+
				"directory; nothing ever formats a used one.\n\n"+
				"Example:\n  millrace namenode -fs hdfs://127.0.0.1:8020", namenode.Run),
		daemonCommand(daemon.DataNode, "run an HDFS worker",
			"Stores blocks for the namenode in fs.defaultFS.\n\n"+
				"Example:\n  millrace datanode -fs hdfs://127.0.0.1:8020 -D millrace.daemon.host=127.0.0.2 \\\n"+
				"    -D dfs.datanode.data.dir=/disk1/hdfs,/disk2/hdfs", datanode.Run),
	}
}

// A namenodeTool is one run of a command that operates our own namenode.
type namenodeTool struct {
	ctx     context.Context
	conf    *conf.Conf
	out     io.Writer
	command *cli.Context
	address string
	client  *transport.Client
}

// namenodeCommand completes a command that takes generic options and then its own, as Hadoop's do.
func namenodeCommand(command cli.Command, run func(t *namenodeTool, args []string) error) *cli.Command {
	command.SkipFlagParsing = true
	command.Action = withSettings(func(c *cli.Context, settings *conf.Conf, args []string) error {
		t := &namenodeTool{ctx: c.Context, conf: settings, out: c.App.Writer, command: c}
		err := run(t, args)
		if t.client != nil {
			t.client.Close()
		}
		return err
	})
	return &command
}

// parse reads options wherever they stand, and returns the other arguments.
func (t *namenodeTool) parse(options *flag.FlagSet, args []string) (rest []string, err error) {
	options.SetOutput(io.Discard)
	for {
		if err := options.Parse(args); err != nil {
			return nil, misuse(t.command, "%v", err)
		} else if options.NArg() == 0 {
			return rest, nil
		}
		rest, args = append(rest, options.Arg(0)), options.Args()[1:]
	}
}

func (t *namenodeTool) connect() error {
	if t.client != nil {
		return nil
	}
	id, err := daemon.Identify(t.conf, daemon.NameNode)
	if err != nil {
		return err
	}
	secret, err := transport.LoadSecret(t.conf)
	if err != nil {
		return err
	}
	t.address, t.client = id.Master, transport.NewClient(secret, "")
	return nil
}

// explain adds advice to an error that did not come from the namenode.
func (t *namenodeTool) explain(err error) error {
	if _, remote := errors.AsType[*transport.RemoteError](err); err == nil || remote || t.ctx.Err() != nil || errors.Is(err, transport.ErrWrongSecret) {
		return err
	}
	return fmt.Errorf("no answer from a Millrace namenode at %s (start one with scripts/start-dfs.sh; Apache's needs Hadoop's own tools): %w", t.address, err)
}

func askNamenode[Request, Reply any](t *namenodeTool, method transport.Method[Request, Reply], request Request) (reply Reply, err error) {
	if err := t.connect(); err != nil {
		return reply, err
	}
	reply, err = method.Call(t.ctx, t.client, t.address, request)
	return reply, t.explain(err)
}

func streamFromNamenode[Up, Down any](t *namenodeTool, bulk transport.Bulk[Up, Down], use func(*transport.Stream[Up, Down]) error) error {
	if err := t.connect(); err != nil {
		return err
	}
	stream, err := bulk.Open(t.ctx, t.client, t.address)
	if err == nil {
		defer stream.Close()
		err = use(stream)
	}
	return t.explain(err)
}
