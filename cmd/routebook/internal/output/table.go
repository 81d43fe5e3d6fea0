package output

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A Table aligns rows under a header. Nothing is written until Flush.
type Table struct {
	w *tabwriter.Writer
}

// NewTable starts a table with the given column names.
func NewTable(w io.Writer, header ...any) Table {
	t := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.Row(header...)
	return t
}

// Row adds a row. An empty cell shows as "-", so that awk counts columns right.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(Safe(fmt.Sprint(cell)), "-")
	}
	fmt.Fprintln(t.w, strings.Join(texts, "\t"))
}

// Flush writes the table.
func (t Table) Flush() error { return t.w.Flush() }
