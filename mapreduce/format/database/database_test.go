package database_test

import (
	"cmp"
	"database/sql"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/database"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

type order struct {
	ID       int
	Key      *int64 `db:"select"`
	Note     sql.NullString
	PlacedAt time.Time
}

// flaky fails each task twice: first amid its transaction, and then after its commit.
type flaky struct{ mapreduce.Input[order] }

func (f flaky) Read(t *mapreduce.Task, s mapreduce.Split, emit func(order)) error {
	if t.Try() == 1 {
		t.Defer(func() error { return errors.New("lost after its commit") })
	}
	if err := f.Input.Read(t, s, emit); err != nil || t.Try() > 0 {
		return err
	}
	return errors.New("lost before its commit")
}

func TestOnPostgreSQL(t *testing.T) {
	db, pool := startPostgres(t)
	_, err := pool.Exec(`CREATE TABLE orders (id int CHECK (id >= 0), "select" bigint, note text, placed_at timestamptz, other text DEFAULT 'x')`)
	ft.Must(t, err)
	var orders []order
	for i := range 2345 {
		o := order{ID: i, PlacedAt: time.Date(2027, 1, 1, i, 0, 0, 0, time.UTC)}
		if i%5 > 0 {
			o.Key, o.Note = new(int64(i-1172)*7_800_000_000_000_000), sql.NullString{String: "'); DROP TABLE orders; --", Valid: true}
		}
		orders = append(orders, o)
	}
	d := mrtest.Driver(t)

	t.Run("retried tasks insert once", func(t *testing.T) {
		ft.Must(t, database.Insert(rdd.From(d, flaky{mrtest.Input(orders...)}), db, "public.orders"))
		counters := d.Counters()
		var n int
		ft.Must(t, pool.QueryRow("SELECT count(*) FROM orders WHERE other = 'x'").Scan(&n))
		if n != len(orders) || counters[database.RowsInserted] != int64(n) || counters[mapreduce.FailedTasks] != 4 {
			t.Errorf("the table has %d rows; counters %v", n, counters)
		}
	})
	t.Run("a failed task inserts nothing", func(t *testing.T) {
		err := database.Insert(rdd.From(d, mapreduce.Slice(append(slices.Clone(orders), order{ID: -1}), 1)), db, "orders")
		ft.Mentions(t, err, "orders", "check constraint")
	})
	t.Run("every row is read once", func(t *testing.T) {
		for key, tasks := range map[string]int64{"": 1, "id": 7, `"select"`: 7, "placed_at": 7, "id % 2": 2, "NULL::int": 1} {
			q := database.Query{SQL: "SELECT * FROM orders WHERE id >= $1 -- all\n;", Args: []any{0}, SplitBy: key, Splits: 7}
			got, counters, err := mapreduce.Copy(database.Read[order](db, q)).Collect(d)
			ft.Must(t, err)
			slices.SortFunc(got, func(a, b order) int { return cmp.Compare(a.ID, b.ID) })
			for i := range got {
				got[i].PlacedAt = got[i].PlacedAt.UTC()
			}
			if !reflect.DeepEqual(got, orders) || counters[mapreduce.LaunchedTasks] != tasks {
				t.Errorf("split by %s: %d rows from %d tasks", key, len(got), counters[mapreduce.LaunchedTasks])
			}
		}
	})
	t.Run("mistakes", func(t *testing.T) {
		all := database.Query{SQL: "SELECT * FROM orders"}
		ft.ExpectError(t, database.Read[struct{ Nope int }](db, all), []string{"Nope", "placed_at"})
		ft.ExpectError(t, database.Read[struct{ Note string }](db, all), []string{"note", "NULL"})
		ft.ExpectError(t, database.Read[order](db, database.Query{SQL: all.SQL, SplitBy: "other"}), []string{"neither an integer nor a time"})
		ft.ExpectError(t, database.Read[order](database.DB{Driver: "none"}, all), []string{"forgotten import"})
		err := database.Insert(rdd.From(d, mrtest.Input(order{})), db, "missing")
		ft.Mentions(t, err, "missing", "does not exist")
	})
}
