package wire

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// AppendString appends text in quotes. It escapes only what JSON demands, since the Go client
// cuts addresses out of the raw text.
func AppendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// AppendComma appends a comma, unless dst has just opened an object or an array.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// AppendKey begins the next entry of an object.
func AppendKey(dst []byte, key string) []byte {
	return append(AppendString(AppendComma(dst), key), ':')
}

// Unmarshal is [json.Unmarshal] for a body that may have integer keys without quotes.
func Unmarshal(body []byte, into any) error {
	s := Scan(string(body))
	standard := s.appendStandard(make([]byte, 0, len(body)))
	if err := s.End(); err != nil {
		return err
	}
	return json.Unmarshal(standard, into)
}

func (s *Scanner) appendStandard(dst []byte) []byte {
	switch s.peek() {
	case '{':
		dst = append(dst, '{')
		for key := range s.Object {
			dst = s.appendStandard(AppendKey(dst, key))
		}
		return append(dst, '}')
	case '[':
		dst = append(dst, '[')
		for range s.Array {
			dst = s.appendStandard(AppendComma(dst))
		}
		return append(dst, ']')
	}
	start := s.pos
	s.Skip()
	return append(dst, s.text[start:s.pos]...)
}
