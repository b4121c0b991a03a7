package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/view"
)

//go:embed templates static
var files embed.FS

// pages holds each file of templates/pages, joined with the layout and the parts.
type pages map[string]*template.Template

func parsePages(now func() time.Time) pages {
	shared := must(template.New("").Funcs(view.Funcs(now)).Funcs(template.FuncMap{"link": link}).ParseFS(files, "templates/*.html"))
	parsed := pages{}
	for _, file := range must(fs.Glob(files, "templates/pages/*.html")) {
		parsed[strings.TrimSuffix(path.Base(file), ".html")] = must(must(shared.Clone()).ParseFS(files, file))
	}
	return parsed
}

// frame is what the layout puts around a page.
type frame struct {
	Name, Title, Search string
	User                *adminv1.WhoAmIResponse
	// CanEdit and IsAdmin only hide what the admin API would refuse.
	CanEdit, IsAdmin bool
	// Revisit is where the browser's Back should lead, in place of this answer to a POST.
	Revisit string
	Page    any
}

func (v *visit) render(status int, name, title string, page any) error {
	return v.execute(status, name, "layout", frame{
		Name: name, Title: title, Search: v.value("q"), User: v.user, CanEdit: v.canEdit(), IsAdmin: v.isAdmin(), Revisit: v.revisit, Page: page,
	})
}

// execute buffers, so that a failure gives an error page and not half of this one.
func (v *visit) execute(status int, name, part string, data any) error {
	var html bytes.Buffer
	if err := v.pages[name].ExecuteTemplate(&html, part, data); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // The browser has gone.
	return nil
}

func staticFiles() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := "static/" + r.PathValue("file")
		content, err := files.ReadFile(name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
		http.ServeFileFS(w, r, files, name)
	})
}
