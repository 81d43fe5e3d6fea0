package wire

import (
	"crypto/hmac"
	"crypto/sha1" // RocketMQ's choice.
	"encoding/base64"
	"io"
	"slices"
	"strings"
)

// The fields of RocketMQ's ACL.
const (
	FieldAccessKey = "AccessKey"
	FieldSignature = "Signature"
)

// Signature signs the values of a frame's fields, in key order, and then its body.
// It leaves out the signature itself and the keys in unsigned.
func (f *Frame) Signature(secret string, unsigned ...string) string {
	fields := slices.DeleteFunc(slices.Clone(f.Fields), func(field Field) bool {
		return field.Key == FieldSignature || slices.Contains(unsigned, field.Key)
	})
	slices.SortStableFunc(fields, func(a, b Field) int { return strings.Compare(a.Key, b.Key) })
	mac := hmac.New(sha1.New, []byte(secret))
	for _, field := range fields {
		_, _ = io.WriteString(mac, field.Value) // A hash never fails.
	}
	mac.Write(f.Body)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
