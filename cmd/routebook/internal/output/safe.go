// Package output writes results for people and for programs. Whatever a node
// sent, nothing that it writes can steer a terminal.
package output

import (
	"strconv"
	"strings"
	"unicode"
)

// Safe spells out control and invisible characters as Go escapes, and replaces bytes that are not UTF-8.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}
