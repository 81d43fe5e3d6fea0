// Package gen holds what `make generate` writes from proto/. This is its only other file.
package gen

import (
	_ "embed"
	"regexp"
)

//go:embed routebook.swagger.json
var generated string

// The generator writes a schema for every response, and even an empty one promises a body.
var emptySchema = regexp.MustCompile(`,\s*"schema": \{\}`)

// OpenAPI describes the REST API, in OpenAPI 2.0 JSON.
var OpenAPI = emptySchema.ReplaceAllString(generated, "")
