// The program that the tests watch. Its first argument says how it behaves.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

const markup = `<img src=x id=injected>`

func main() {
	mapreduce.Main(func(d *mapreduce.Driver, args []string) error {
		fmt.Println(d.ID())
		switch args[0] {
		case "gated":
			return rdd.Range(d, 0, 4, 1, 4).Foreach(mapreduce.Bind(args[1], gated))
		case "busy":
			return rdd.Range(d, 0, 2, 1, 2).Foreach(busy)
		case "slow-host":
			return rdd.Range(d, 0, 48, 1, 48).Foreach(slowOnOneHost)
		}
		_, err := rdd.TextFile(d, args[1]).Process(parse).Save(mapreduce.Dest{Path: args[2]}, format.TSV)
		return err
	})
}

// gated fails task 0 once, holds task 1 until a file exists, and keeps task 2 busy until it is killed.
func gated(gate string) func(*mapreduce.Task, int64) error {
	return func(t *mapreduce.Task, n int64) error {
		if n == 0 && t.Try() == 0 {
			t.Log().Warn("about to fail on " + markup)
			return errors.New("bad record " + markup)
		}
		for t.Err() == nil && (n == 1 || n == 2) {
			if _, err := os.Stat(gate); n == 1 && err == nil {
				break
			} else if n == 2 {
				spin(20_000_000)
			}
			time.Sleep(50 * time.Millisecond)
		}
		return nil
	}
}

func busy(*mapreduce.Task, int64) error {
	spin(200_000_000)
	return nil
}

//go:noinline
func spin(rounds int) (x uint64) {
	for range rounds {
		x = x*6364136223846793005 + 1
	}
	return x
}

func slowOnOneHost(t *mapreduce.Task, _ int64) error {
	pause := 50 * time.Millisecond
	if strings.Contains(t.Dir(), "127.0.0.2") {
		pause = 2 * time.Second
	}
	time.Sleep(pause)
	return nil
}

func parse(t *mapreduce.Task, line string, emit func(int)) error {
	n, err := strconv.Atoi(line)
	emit(n)
	return err
}
