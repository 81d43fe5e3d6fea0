package kvconfig

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/routebook/routebook/registry"
)

func TestReadsTheFileHoweverItWasSaved(t *testing.T) {
	content, err := os.ReadFile("testdata/kvConfig.json")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(content)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := []registry.Value{
		{Namespace: "ORDER_TOPIC_CONFIG", Key: "orders", Value: "broker-a:4;broker-b:8"},
		{Namespace: "teams", Key: "owner", Value: "Zoë"},
		{Namespace: "teams", Key: "pager"},
	}
	for _, text := range []string{clean, "\ufeff" + clean, wide, strings.ReplaceAll(clean, ",", " ,\r\n") + "\r\n"} {
		if got, err := Read(strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestBadFilesNameTheCauseAndTheLine(t *testing.T) {
	const head = "{\"configTable\":{\"n\":{\"a\":\"b\",\n"
	for text, want := range map[string]string{
		"\n":                    "empty",
		"[]":                    "must be a JSON object",
		"{}":                    "configTable is missing",
		`{"n":{"k":"v"}}`:       `unexpected key "n"`,
		head:                    "line 2: the file ends too soon",
		head + `"a":"c"}}}`:     `line 2: namespace "n" has "a" twice`,
		head + `"k":null}}}`:    `line 2: the value of key "k"`,
		head + `"":"v"}}}`:      "key: is required",
		head + `"k" "v"}}}`:     "line 2: not valid JSON",
		head + "\"k\":\"\xe9\"": "line 2: the text is not UTF-8",
		head + `"k":"v"}}} {}`:  "line 2: there is more",
		head + `"k":"` + strings.Repeat("v", registry.MaxValueBytes+1) + `"}}}`: "the limit is",
	} {
		if got, err := Read(strings.NewReader(text)); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gave %d values and %v, want %q", text, len(got), err, want)
		}
	}
}

func FuzzWhatIsReadSurvivesARoundTrip(f *testing.F) {
	f.Add([]byte(`{"configTable":{"n":{"k":"v\u0000<","a":""},"m":{}}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		values, err := Read(bytes.NewReader(content))
		if err != nil {
			return
		}
		written, err := Marshal(values)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Read(bytes.NewReader(written))
		if err != nil || len(again) != len(values) || slices.ContainsFunc(values, func(v registry.Value) bool { return !slices.Contains(again, v) }) {
			t.Errorf("%v came back as %v, %v", values, again, err)
		}
	})
}
