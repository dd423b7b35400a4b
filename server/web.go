package server

import (
	"cmp"
	"embed"
	"net/http"
	"path"

	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml web/*.html web/*.css web/*.js web/*.svg
var files embed.FS

// pagePolicy lets the page load only its own files, and turn no string into HTML.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func serveUI(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PathValue("file"), "index.html")
	data, err := files.ReadFile("web/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	h := w.Header()
	h.Set("Content-Security-Policy", pagePolicy)
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Content-Type", map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(data)
}

func openAPI(c *call) error {
	var document object
	data, err := files.ReadFile("openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &document)
	}
	if err != nil {
		return err
	}
	return c.json(http.StatusOK, document)
}
