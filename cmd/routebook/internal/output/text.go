package output

import (
	"fmt"
	"io"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Lines writes each line through [Safe].
func Lines(w io.Writer, lines ...string) error {
	var text []byte
	for _, line := range lines {
		text = append(append(text, Safe(line)...), '\n')
	}
	_, err := w.Write(text)
	return err
}

// Count returns text such as "1 topic" or "2 topics".
func Count[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Time is in UTC, as in a node's own sentences, and one word, for awk.
func Time(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }
