// Package gen holds what `make generate` writes from proto/. This is its only other file.
package gen

import _ "embed"

// OpenAPI describes the REST API, in OpenAPI 2.0 JSON.
//
//go:embed routebook.swagger.json
var OpenAPI string
