package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// JSON writes value indented. A protobuf message comes out as the REST API writes it.
func JSON(w io.Writer, value any) error { return writeJSON(w, value, "  ") }

// JSONLine is like [JSON], but writes one line.
func JSONLine(w io.Writer, value any) error { return writeJSON(w, value, "") }

// Marshal returns a value's JSON, to embed in another. A protobuf message comes out as the REST API writes it.
func Marshal(value any) (json.RawMessage, error) {
	if message, ok := value.(proto.Message); ok {
		return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return encoded.Bytes(), err
}

func writeJSON(w io.Writer, value any, indent string) error {
	raw, err := Marshal(value)
	if err != nil {
		return err
	}
	// Encoding it again removes the random spaces that protojson adds.
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(raw); err != nil {
		return err
	}
	// JSON lets a string hold C1 controls and bidirectional overrides as they are.
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err = safe.WriteTo(w)
	return err
}
