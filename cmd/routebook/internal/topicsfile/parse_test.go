package topicsfile

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/routebook/routebook/client"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

func describe(topics []*routebookv1.TopicConfig) string {
	var specs []string
	for _, topic := range topics {
		specs = append(specs, fmt.Sprintf("%s:%d", topic.GetName(), topic.GetWriteQueues()))
	}
	return strings.Join(specs, "\n")
}

func TestParseReadsAFileHoweverItWasSaved(t *testing.T) {
	const plain = "orders:4\n%RETRY%café\nns:a#b:2\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, content := range map[string]string{
		"plain":             plain,
		"no last newline":   strings.TrimSpace(plain),
		"CRLF":              strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":               "\ufeff" + plain,
		"UTF-16LE":          utf16(unicode.LittleEndian),
		"UTF-16BE":          utf16(unicode.BigEndian),
		"comments, padding": "# caf\xe9\n\n\torders : 4  # busy\n \n%RETRY%café\u00a0\nns:a#b:2\n#end",
	} {
		topics, err := Parse([]byte(content))
		if got, want := describe(topics), "orders:4\n%RETRY%café:8\nns:a#b:2"; err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, want)
		}
	}
}

func TestParseNamesTheBadLine(t *testing.T) {
	for line, want := range map[string]string{
		"orders:eight":           "number of queues",
		"orders:":                "number of queues",
		"orders:0":               "from 1 to 65536",
		"orders:65537":           "from 1 to 65536",
		":8":                     "name is required",
		"orders 8":               "one topic at a time",
		"orders,audit":           "one topic at a time",
		`"orders"`:               "one topic at a time",
		"orders\u200b":           `'\u200b'`,
		"caf\xe9":                "UTF-8",
		"o\x00r\x00":             "UTF-8",
		"bell\a":                 "control character",
		"fine:2":                 "already on line 1",
		strings.Repeat("n", 513): "limit is 512",
	} {
		_, err := Parse([]byte("fine\r\n\r\n" + line + "\r\n"))
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want line 3 and %q", line, err, want)
		}
	}
}

// Whatever Parse accepts can be announced, and reads the same when written back.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"orders:4\r\n# note\naudit", "\ufeffa:b:1 # c", "\xff\xfea\x00:\x002\x00", "a:65536\ra#"} {
		f.Add([]byte(seed))
	}
	broker := &routebookv1.Broker{Cluster: "east", BrokerName: "b1", BrokerId: new(int64(0)), Address: "127.0.0.1:10911"}
	f.Fuzz(func(t *testing.T, content []byte) {
		topics, err := Parse(content)
		if err != nil {
			return
		}
		if err := (client.Announcement{Broker: broker, Topics: topics}).Validate(); err != nil {
			t.Fatal(err)
		}
		if again, err := Parse([]byte(describe(topics))); err != nil || describe(again) != describe(topics) {
			t.Fatalf("%q came back as %q, %v", describe(topics), describe(again), err)
		}
	})
}
