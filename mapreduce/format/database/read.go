package database

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/mapreduce"
)

// A Query is a SELECT statement, and how to share it among tasks.
type Query struct {
	SQL string
	// Args are the values of its placeholders.
	Args []any
	// SplitBy names an integer or time column of the result, best one that is indexed. Each
	// task reads an equal range of its values. If it is empty, one task reads everything.
	SplitBy string
	// Splits is the number of tasks, and so of connections. By default it is the number of slots, up to 16.
	Splits int
}

// Read returns the rows of a query. Each task has a transaction of its own, so the rows should
// not change while the job runs.
func Read[T any](db DB, q Query) mapreduce.Input[T] {
	q.SQL = "(" + strings.TrimRight(q.SQL, "; \t\r\n") + "\n) q" // The line end closes any comment.
	return source[T]{db, q}
}

type source[T any] struct {
	db    DB
	query Query
}

// A keyRange is a split. It has no bound at an end where it has the least or the greatest keys,
// so that no row can fall between splits.
type keyRange struct {
	From, To *int64
	// Times says that the bounds are microseconds.
	Times bool
}

func (s source[T]) Splits(d *mapreduce.Driver, want int) ([]mapreduce.Split, error) {
	pool, err := s.db.open()
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	columns, err := columnsOf(d.Context(), pool, s.query.SQL, s.query.Args...)
	if err != nil {
		return nil, fmt.Errorf("database query: %w", err)
	}
	if _, err := match(new(T), columns); err != nil {
		return nil, err
	}
	ranges := []keyRange{{}}
	if key := s.query.SplitBy; key != "" {
		var least, greatest any
		row := pool.QueryRowContext(d.Context(), fmt.Sprintf("SELECT MIN(%s), MAX(%[1]s) FROM %s", key, s.query.SQL), s.query.Args...)
		if err = row.Scan(&least, &greatest); err == nil && least != nil {
			ranges, err = divide(least, greatest, max(cmp.Or(s.query.Splits, min(want, 16)), 1))
		}
		if err != nil {
			return nil, fmt.Errorf("cannot split the query by %s: %w", key, err)
		}
	}
	splits := make([]mapreduce.Split, len(ranges))
	for i, r := range ranges {
		splits[i].Data, _ = json.Marshal(r) // Numbers cannot fail.
	}
	return splits, nil
}

func divide(least, greatest any, n int) ([]keyRange, error) {
	var ends [2]int64
	_, times := least.(time.Time)
	for i, end := range []any{least, greatest} {
		var number sql.NullInt64
		if t, ok := end.(time.Time); ok {
			number.Int64 = t.UnixMicro()
		} else if number.Scan(end) != nil {
			return nil, fmt.Errorf("its value %v is neither an integer nor a time", end)
		}
		ends[i] = number.Int64
	}
	ranges := []keyRange{{Times: times}}
	for i, last := 1, ends[0]; i < n; i++ {
		high, low := bits.Mul64(uint64(ends[1]-ends[0]), uint64(i))
		step, remainder := bits.Div64(high, low, uint64(n))
		if cut := ends[0] + int64(step+min(remainder, 1)); cut > last {
			last, ranges[len(ranges)-1].To = cut, &cut
			ranges = append(ranges, keyRange{From: &cut, Times: times})
		}
	}
	return ranges, nil
}

// statement gives the rows whose key is NULL to the first split.
func (s source[T]) statement(r keyRange) (string, []any) {
	args, key := slices.Clone(s.query.Args), s.query.SplitBy
	bound := func(n *int64) string {
		if !r.Times {
			return strconv.FormatInt(*n, 10)
		}
		args = append(args, time.UnixMicro(*n).UTC())
		return s.db.placeholder(len(args))
	}
	statement := "SELECT * FROM " + s.query.SQL
	switch {
	case r.From != nil && r.To != nil:
		statement += fmt.Sprintf(" WHERE %s >= %s AND %[1]s < %[3]s", key, bound(r.From), bound(r.To))
	case r.From != nil:
		statement += fmt.Sprintf(" WHERE %s >= %s", key, bound(r.From))
	case r.To != nil:
		statement += fmt.Sprintf(" WHERE %s < %s OR %[1]s IS NULL", key, bound(r.To))
	}
	return statement, args
}

func (s source[T]) Read(t *mapreduce.Task, split mapreduce.Split, emit func(T)) error {
	var r keyRange
	if err := json.Unmarshal(split.Data, &r); err != nil {
		return err
	}
	pool, err := s.db.open()
	if err != nil {
		return err
	}
	defer pool.Close()
	ctx, cancel := context.WithCancel(t)
	statement, args := s.statement(r)
	rows, err := pool.QueryContext(ctx, statement, args...)
	defer func() {
		if cancel(); rows != nil { // Closing alone would first fetch the rows that are left.
			rows.Close()
		}
	}()
	if err != nil {
		return fmt.Errorf("database query: %w", err)
	}
	var record, blank T
	targets, err := scanTargets(rows, &record)
	if err != nil {
		return err
	}
	for rows.Next() {
		record = blank // A Scanner could otherwise write into what the last record holds.
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		emit(record)
	}
	return rows.Err()
}

func scanTargets[T any](rows *sql.Rows, record *T) ([]any, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, err := match(record, columns)
	targets := make([]any, len(values))
	for i, v := range values {
		if targets[i] = new(any); v.IsValid() {
			targets[i] = v.Addr().Interface()
		}
	}
	return targets, err
}
