// Package database reads the rows of SQL queries as structs, and inserts structs into tables,
// through database/sql. The program imports a driver, as any user of that package does:
//
//	import _ "github.com/jackc/pgx/v5/stdlib"
//
//	db := database.DB{Driver: "pgx", DSN: os.Getenv("DATABASE_URL")}
//	orders := database.Read[Order](db, database.Query{SQL: "SELECT * FROM orders", SplitBy: "id"})
//	err := database.Insert(totals, db, "totals")
//
// A field goes with the column that has its name or its db tag, ignoring case and underscores.
// A field with no column is an error unless it is tagged optional. NULL needs a pointer or an
// sql.Null type.
package database

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
)

// A DB says how to reach a database, from the driver and from every task.
type DB struct {
	// Driver and DSN are the arguments of sql.Open. The DSN travels with the job's code, and is
	// not shown in logs or history.
	Driver, DSN string
}

func (db DB) open() (*sql.DB, error) {
	pool, err := sql.Open(db.Driver, db.DSN)
	if err != nil {
		return nil, mapreduce.Permanent(err)
	}
	pool.SetMaxOpenConns(1)
	return pool, nil
}

// placeholder returns the nth parameter of a statement, counting from 1.
func (db DB) placeholder(n int) string {
	if db.Driver == "postgres" || strings.HasPrefix(db.Driver, "pgx") {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

func (db DB) quote(identifier string) string {
	mark := `"`
	if db.Driver == "mysql" {
		mark = "`"
	}
	return mark + strings.ReplaceAll(identifier, mark, mark+mark) + mark
}

// match returns the field of record for each column, or the zero Value for one that has none.
func match[T any](record *T, columns []string) ([]reflect.Value, error) {
	all, err := fields.Of(reflect.ValueOf(record).Elem(), "db")
	if err != nil {
		return nil, mapreduce.Permanent(err)
	}
	values := make([]reflect.Value, len(columns))
	for _, f := range all {
		switch i, err := fields.Find(columns, f.Name); {
		case err != nil:
			return nil, mapreduce.Permanent(err)
		case i >= 0 && values[i].IsValid():
			return nil, mapreduce.Permanent(fmt.Errorf("%T has two fields for the column %s", *record, columns[i]))
		case i >= 0:
			values[i] = f.Value
		case !f.Optional:
			return nil, mapreduce.Permanent(fmt.Errorf("there is no column for the field %s of %T among %s", f.Name, *record, strings.Join(columns, ", ")))
		}
	}
	return values, nil
}

// columnsOf returns the names of the columns of a table or subquery.
func columnsOf(ctx context.Context, pool *sql.DB, from string, args ...any) ([]string, error) {
	rows, err := pool.QueryContext(ctx, "SELECT * FROM "+from+" WHERE 1 = 0", args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return rows.Columns()
}
