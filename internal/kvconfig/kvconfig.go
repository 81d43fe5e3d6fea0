// Package kvconfig reads and writes NameServer's kvConfig.json:
//
//	{"configTable": {"<namespace>": {"<key>": "<value>"}}}
package kvconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/routebook/routebook/registry"
)

const (
	tableKey = "configTable"
	shape    = `{"configTable": {"NAMESPACE": {"KEY": "VALUE"}}}`
)

// Marshal returns the file that holds values, sorted by namespace and key.
func Marshal(values []registry.Value) ([]byte, error) {
	table := map[string]map[string]string{}
	for _, v := range values {
		if table[v.Namespace] == nil {
			table[v.Namespace] = map[string]string{}
		}
		table[v.Namespace][v.Key] = v.Value
	}
	return json.Marshal(map[string]any{tableKey: table})
}

// Read returns a file's values in its order, each of which a registry would take, or none and
// an error that names the first bad line. The file is UTF-8, or UTF-16 with a byte order mark.
func Read(file io.Reader) ([]registry.Value, error) {
	var seen bytes.Buffer
	text := transform.NewReader(file, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	p := parser{Decoder: json.NewDecoder(io.TeeReader(text, &seen))}
	err := p.file()
	if err == nil {
		return p.values, nil
	}
	offset := p.InputOffset()
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case ended && len(bytes.TrimSpace(seen.Bytes())) == 0:
		return nil, fmt.Errorf("the file is empty; it must hold %s", shape)
	case ended:
		offset, err = int64(seen.Len()), errors.New("the file ends too soon, as if half saved")
	case errors.Is(err, encoding.ErrInvalidUTF8):
		offset, err = int64(seen.Len()), errors.New("the text is not UTF-8; save the file as UTF-8")
	case malformed:
		err = fmt.Errorf("not valid JSON: %w", err)
	}
	return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(seen.Bytes()[:offset], []byte("\n")), err)
}

// A parser goes token by token, because decoding into a map would hide a repeated key.
type parser struct {
	*json.Decoder
	values []registry.Value
}

func (p *parser) file() error {
	tables := 0
	err := p.object("the file", func(name string) error {
		if tables++; !strings.EqualFold(name, tableKey) || tables > 1 {
			return fmt.Errorf("unexpected key %.60q; the file must hold %s", name, shape)
		}
		return p.object(tableKey, p.namespace)
	})
	if err != nil {
		return err
	}
	if tables == 0 {
		return fmt.Errorf("%s is missing; the file must hold %s", tableKey, shape)
	}
	if _, err := p.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the closing }")
	}
	return nil
}

func (p *parser) namespace(namespace string) error {
	return p.object(fmt.Sprintf("namespace %.60q", namespace), func(key string) error {
		token, err := p.Token()
		if err != nil {
			return err
		}
		text, isText := token.(string)
		v := registry.Value{Namespace: namespace, Key: key, Value: text}
		switch err := v.Check(); {
		case err != nil:
			return fmt.Errorf("key %.60q in namespace %.60q: %w", key, namespace, err)
		case !isText:
			return fmt.Errorf("the value of key %.60q in namespace %.60q must be text in double quotes", key, namespace)
		case len(p.values) == registry.MaxValues:
			return fmt.Errorf("there are more values than the limit of %d", registry.MaxValues)
		}
		p.values = append(p.values, v)
		return nil
	})
}

// object calls member with each name of the next object, to read that name's value.
func (p *parser) object(what string, member func(name string) error) error {
	token, err := p.Token()
	if err != nil {
		return err
	}
	if token != json.Delim('{') {
		return fmt.Errorf("%s must be a JSON object, as in %s", what, shape)
	}
	for names := map[string]bool{}; ; {
		if token, err = p.Token(); err != nil || token == json.Delim('}') {
			return err
		}
		name, _ := token.(string)
		if names[name] {
			return fmt.Errorf("%s has %.60q twice; remove one", what, name)
		}
		names[name] = true
		if err := member(name); err != nil {
			return err
		}
	}
}
