package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// Ledger is the table in which each task of [Insert] records that it has committed. It is
// made if it does not exist. Its rows may be deleted when no job is running.
const Ledger = "millrace_commits"

// RowsInserted counts the rows of [Insert].
var RowsInserted = mapreduce.Counter{Group: "Database", Name: "ROWS_INSERTED"}

// Insert adds the records of a dataset to a table that exists; [rdd.FromJob] makes one of a job's
// results. The name is SQL, and so may have a schema or quotes. Columns that no field has get
// their defaults.
//
// Each task is one transaction, which takes effect once however often the task is tried. If the
// job fails, the tasks that had committed stay so. For all or nothing, load a staging table.
func Insert[T any](records rdd.RDD[T], db DB, table string) error {
	l := load{db: db, table: table}
	if err := prepare[T](records.Driver().Context(), &l); err != nil {
		return fmt.Errorf("cannot insert into %s: %w", table, err)
	}
	return records.ForeachPartition(mapreduce.Bind(l, inserter[T]))
}

type load struct {
	db      DB
	table   string
	columns []string // Those that have fields.
}

func prepare[T any](ctx context.Context, l *load) error {
	pool, err := l.db.open()
	if err != nil {
		return err
	}
	defer pool.Close()
	columns, err := columnsOf(ctx, pool, l.table)
	if err != nil {
		return err
	}
	values, err := match(new(T), columns)
	if err != nil {
		return err
	}
	for i, v := range values {
		if v.IsValid() {
			l.columns = append(l.columns, columns[i])
		}
	}
	if l.columns == nil {
		return errors.New("no field has a column")
	}
	// It is enough that it exists: the user may not be allowed to create it, or another job just did.
	_, createErr := pool.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+Ledger+" (task VARCHAR(200) PRIMARY KEY)")
	if _, err := columnsOf(ctx, pool, Ledger); err != nil {
		return fmt.Errorf("the table %s (task VARCHAR(200) PRIMARY KEY) is needed to make retries safe: %w", Ledger, errors.Join(createErr, err))
	}
	return nil
}

func inserter[T any](l load) func(*mapreduce.Task, iter.Seq[T]) error {
	return func(t *mapreduce.Task, records iter.Seq[T]) error {
		pool, err := l.db.open()
		if err != nil {
			return err
		}
		defer pool.Close()
		tx, err := l.claim(t, pool)
		if err != nil {
			return err
		}
		var n int64
		if tx == nil { // The records are still computed, for the counters that they add to.
			for range records {
				n++
			}
		} else {
			defer tx.Rollback() //nolint:errcheck // It does nothing after Commit.
			if n, err = insertAll(t, l, tx, records); err == nil {
				err = tx.Commit()
			}
		}
		if t.Add(RowsInserted, n); err != nil {
			return fmt.Errorf("insert into %s: %w", l.table, err)
		}
		return nil
	}
}

// claim starts the task's transaction, or returns nil if an earlier attempt committed it. If one
// is still open, the ledger's key makes this one wait for its outcome.
func (l load) claim(t *mapreduce.Task, pool *sql.DB) (*sql.Tx, error) {
	tx, err := pool.BeginTx(t, nil)
	if err != nil {
		return nil, err
	}
	if _, err = tx.ExecContext(t, "INSERT INTO "+Ledger+" (task) VALUES ("+l.db.placeholder(1)+")", t.ID()); err == nil {
		return tx, nil
	}
	_ = tx.Rollback()
	if pool.QueryRowContext(t, "SELECT task FROM "+Ledger+" WHERE task = "+l.db.placeholder(1), t.ID()).Scan(new(string)) == nil {
		return nil, nil
	}
	return nil, err
}

// Limits on one statement. Databases take at least 32,766 parameters.
const (
	batchRows       = 500
	batchParameters = 30_000
	batchBytes      = 1 << 20
)

func insertAll[T any](ctx context.Context, l load, tx *sql.Tx, records iter.Seq[T]) (n int64, err error) {
	var record T
	values, err := match(&record, l.columns)
	if err != nil {
		return 0, err
	}
	copier, err := codec.For[T]()
	if err != nil {
		return 0, mapreduce.Permanent(err)
	}
	full := len(values) * max(min(batchRows, batchParameters/len(values)), 1)
	var args []any
	var prepared *sql.Stmt // For full batches. It is closed with the transaction.
	size := 0
	flush := func() (err error) {
		if len(args) == full && prepared == nil {
			if prepared, err = tx.PrepareContext(ctx, l.statement(full)); err != nil {
				return err
			}
		}
		if len(args) == full {
			_, err = prepared.ExecContext(ctx, args...)
		} else if len(args) > 0 {
			_, err = tx.ExecContext(ctx, l.statement(len(args)), args...)
		}
		args, size = args[:0], 0
		return err
	}
	for record = range records {
		if !copier.Immutable { // Whoever emitted it may reuse what it points to.
			record = copier.Clone(record)
		}
		for _, v := range values {
			args = append(args, v.Interface())
		}
		if n, size = n+1, size+copier.Heap(record); len(args) == full || size >= batchBytes {
			if err := flush(); err != nil {
				return n, err
			}
		}
	}
	return n, flush()
}

func (l load) statement(parameters int) string {
	names := slices.Clone(l.columns)
	for i, name := range names {
		names[i] = l.db.quote(name)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "INSERT INTO %s (%s) VALUES (", l.table, strings.Join(names, ", "))
	for i := range parameters {
		if i > 0 && i%len(names) == 0 {
			b.WriteString("), (")
		} else if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString(l.db.placeholder(i + 1))
	}
	return b.String() + ")"
}
