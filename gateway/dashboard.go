package gateway

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed dashboard/index.html dashboard/icon.svg dashboard/*.js dashboard/*/*.js dashboard/*/*.css
var dashboardFiles embed.FS

// dashboardPolicy lets the page load only its own files, and turn no string into markup or code.
const dashboardPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// dashboardTypes stands in for package mime, which a host's own settings can make wrong.
var dashboardTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// addDashboard puts the dashboard's page at "/", and its other files under "/dashboard/".
func addDashboard(pages map[string]http.Handler) error {
	return fs.WalkDir(dashboardFiles, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := dashboardFiles.ReadFile(name)
		if err != nil {
			return err
		}
		at := "/" + name
		if name == "dashboard/index.html" {
			at = "/"
		}
		pages[at] = dashboardFile(dashboardTypes[path.Ext(name)], content)
		return nil
	})
}

func dashboardFile(contentType string, content []byte) http.Handler {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Type", contentType)
		h.Set("Content-Security-Policy", dashboardPolicy)
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Etag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	})
}
