package output

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

const steering = "é\x1b[2J\u009b\u202e\t\n\U000e0041"

func TestTableSpellsOutWhatWouldSteerATerminal(t *testing.T) {
	var out bytes.Buffer
	table := NewTable(&out, "A", "B")
	table.Row("", steering+"\xff")
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	if want := "A  B\n-  " + `é\x1b[2J\u009b\u202e\t\n\U000e0041` + "\ufffd\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestJSONIsSafeAndLosesNothing(t *testing.T) {
	var out bytes.Buffer
	if err := JSONLine(&out, &routebookv1.Route{Topic: steering}); err != nil {
		t.Fatal(err)
	}
	if line := strings.TrimSuffix(out.String(), "\n"); strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		t.Errorf("%q holds an invisible character", line)
	}
	var decoded struct{ Topic string }
	if err := json.Unmarshal(out.Bytes(), &decoded); err != nil || decoded.Topic != steering {
		t.Errorf("decoded %q, %v, want %q", decoded.Topic, err, steering)
	}
}
