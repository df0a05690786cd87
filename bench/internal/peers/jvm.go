package peers

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/bench/internal/process"
)

//go:embed java/*.java
var javaSources embed.FS

// InstallJVM installs Java, Spark and Hadoop if they are missing, and compiles their jobs.
func (p Peers) InstallJVM(ctx context.Context) error {
	if err := p.install(ctx, "jdk17", "bin/javac", "openjdk=17"); err != nil {
		return err
	}
	if err := p.install(ctx, "spark", "pyspark/jars", "--no-deps", "pyspark=4.1.2"); err != nil {
		return err
	}
	if err := os.CopyFS(p.Scratch, javaSources); err != nil {
		return err
	}
	cmd := process.Command(ctx, filepath.Join(p.Home, "jdk17/bin/javac"), "-proc:none", "-nowarn", "-cp", p.classPath(),
		"-d", "classes", "-sourcepath", "java", "java/SparkRunner.java", "java/HadoopJobs.java")
	cmd.Dir = p.Scratch
	return process.Run(cmd)
}

func (p Peers) classPath() string {
	return filepath.Join(p.Scratch, "classes") + ":" + filepath.Join(p.Home, "spark/pyspark/jars/*")
}

// A JVM is a running Java program that reports the time of each job.
type JVM struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Scanner
	log      strings.Builder
}

func (p Peers) startJVM(ctx context.Context, mainAndArgs ...string) (_ *JVM, err error) {
	argv := []string{filepath.Join(p.Home, "jdk17/bin/java"), "-Xmx8g", "-XX:+UseParallelGC", "-Djava.io.tmpdir=" + p.Scratch, "-cp", p.classPath()}
	for opened := range strings.FieldsSeq("java.lang java.lang.invoke java.nio java.net java.util java.util.concurrent sun.nio.ch") {
		argv = append(argv, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	j := &JVM{cmd: process.Command(ctx, append(argv, mainAndArgs...)...)}
	j.cmd.Dir, j.cmd.Env, j.cmd.Stderr = p.Scratch, append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1"), &j.log
	if j.requests, err = j.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := j.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	j.answers = bufio.NewScanner(answers)
	return j, j.cmd.Start()
}

// await returns the time of the job in progress. If that fails, the JVM has ended.
func (j *JVM) await(job Job) (time.Duration, error) {
	for j.answers.Scan() {
		if number, ok := strings.CutPrefix(j.answers.Text(), "nanoseconds "); ok {
			if n, err := strconv.ParseInt(number, 10, 64); err == nil {
				return flush(job.Out, time.Duration(n))
			}
		}
	}
	return 0, cmp.Or(j.Close(), fmt.Errorf("the JVM ended without running %s", job.Name))
}

// Close ends the JVM, if it has not ended yet.
func (j *JVM) Close() error {
	if j.cmd.ProcessState != nil {
		return nil
	}
	j.requests.Close()
	if err := j.cmd.Wait(); err != nil {
		return process.Failure(j.cmd, err, j.log.String())
	}
	return nil
}

// StartSpark starts Spark with a slot for each core.
func (p Peers) StartSpark(ctx context.Context) (*JVM, error) { return p.startJVM(ctx, "SparkRunner") }

// Spark runs a job on one of Spark's APIs, in a JVM from StartSpark. Start-up is not counted.
func (j *JVM) Spark(api string, job Job) (time.Duration, error) {
	// If the JVM has died, await says why.
	fmt.Fprintf(j.requests, "%s\t%s\t%s\t%s\n", api, job.Name, strings.Join(job.Args, "\t"), job.Out)
	return j.await(job)
}

// SparkProcess runs a job in a JVM of its own, and times the whole process.
func (p Peers) SparkProcess(ctx context.Context, api string, job Job) (time.Duration, error) {
	start := time.Now()
	j, err := p.StartSpark(ctx)
	if err != nil {
		return 0, err
	}
	_, err = j.Spark(api, job)
	err = cmp.Or(err, j.Close())
	return time.Since(start), err
}

// Hadoop runs a job on Hadoop's local runner. Start-up is not counted.
func (p Peers) Hadoop(ctx context.Context, job Job) (time.Duration, error) {
	j, err := p.startJVM(ctx, "-Dhadoop.tmp.dir="+filepath.Join(p.Scratch, "hadoop"), "HadoopJobs", job.Name, job.Args[0], job.Out)
	if err != nil {
		return 0, err
	}
	elapsed, err := j.await(job)
	return elapsed, cmp.Or(err, j.Close())
}
