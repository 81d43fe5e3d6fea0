package configfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A treeValue is a flag that takes nested keys. Its errors are of type *lineError.
type treeValue interface{ setTree(*yaml.Node) error }

type lineError struct {
	line    int
	problem string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.problem) }

func problemAt(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Sprintf(format, args...)}
}

// eachPair visits the entries of a mapping, which may not repeat a key.
func eachPair(node *yaml.Node, what string, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return problemAt(node, `%s must hold lines of "key: value"`, what)
	}
	lineOf := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolved(pair[0])
		if line, repeated := lineOf[key.Value]; repeated {
			return problemAt(key, "%.60q is already set on line %d; remove one", key.Value, line)
		}
		lineOf[key.Value] = key.Line
		if err := visit(key, resolved(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// eachField is eachPair for keys that are known, in any letter case.
func eachField(node *yaml.Node, what string, readers map[string]func(*yaml.Node) error) error {
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			pair[0].Value = strings.ToLower(pair[0].Value)
		}
	}
	return eachPair(node, what, func(key, value *yaml.Node) error {
		if read := readers[key.Value]; read != nil {
			return read(value)
		}
		return problemAt(key, "unknown key %.60q; %s takes %s", key.Value, what, strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
	})
}

// eachItem takes a lone value as a list of one.
func eachItem(node *yaml.Node, visit func(*yaml.Node) error) error {
	if node.Kind != yaml.SequenceNode {
		return visit(node)
	}
	for _, item := range node.Content {
		if err := visit(resolved(item)); err != nil {
			return err
		}
	}
	return nil
}

func textOf(node *yaml.Node, what string) (string, error) {
	switch {
	case node.Tag == "!!null":
		return "", problemAt(node, "%s has no value", what)
	case node.Kind != yaml.ScalarNode || !strings.HasPrefix(node.Tag, "!!"):
		return "", problemAt(node, "%s must be text; put quotes around one that starts with {, [ or !", what)
	}
	return strings.TrimSpace(node.Value), nil
}
