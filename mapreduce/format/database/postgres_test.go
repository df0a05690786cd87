package database_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce/format/database"
)

// startPostgres starts a server of the test's own, which listens only on a socket in its directory.
func startPostgres(t *testing.T) (database.DB, *sql.DB) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if initdb, err := exec.LookPath("initdb"); err == nil {
		found = append([]string{initdb}, found...)
	}
	if len(found) == 0 {
		t.Skip("PostgreSQL is not installed; .ci/setup.d/40-postgresql.sh installs it")
	}
	bin := filepath.Dir(found[len(found)-1])
	// The path of a socket must be short, and the server's account must be able to reach it.
	dir, err := os.MkdirTemp("", "pg")
	ft.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	account := &syscall.SysProcAttr{}
	if os.Getuid() == 0 { // The server refuses to run as root.
		nobody, err := user.Lookup("nobody")
		ft.Must(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		ft.Must(t, os.Chown(dir, uid, -1))
		account.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append(args, "-D", dir+"/data")...)
		cmd.Dir, cmd.SysProcAttr = dir, account
		return cmd
	}
	if said, err := command("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	server := command("postgres", "-F", "-h", "", "-p", "5432", "-k", dir)
	ft.Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGINT)
		_ = server.Wait()
	})

	db := database.DB{Driver: "pgx", DSN: fmt.Sprintf("host=%s port=5432 user=test dbname=postgres", dir)}
	pool, err := sql.Open(db.Driver, db.DSN)
	ft.Must(t, err)
	t.Cleanup(func() { pool.Close() })
	for deadline := time.Now().Add(2 * time.Minute); pool.Ping() != nil && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	ft.Must(t, pool.Ping())
	return db, pool
}
