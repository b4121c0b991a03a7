// Package console_test uses the console of a real rlsd: over HTTP, and with
// the build tag "browser" in Chromium too.
package console_test

import (
	"bytes"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"example.com/rlsd/test/harness"
)

// user follows links and fills in forms as a browser without JavaScript does.
type user struct {
	t    testing.TB
	base string
	http *http.Client
}

func stranger(t testing.TB, r *harness.Rlsd) *user {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := *r.HTTP
	client.Jar = jar
	return &user{t, r.AdminURL, &client}
}

func signedIn(t testing.TB, r *harness.Rlsd, token string) *user {
	u := stranger(t, r)
	u.get("/sign-in").press("Sign in", "token", token).is(http.StatusOK, "Sign out")
	return u
}

func newToken(t testing.TB, r *harness.Rlsd, name, role string) string {
	return strings.TrimSpace(r.Run(t, "token", "create", name, "--role", role))
}

func accountPath(id string) string { return "/account?id=" + url.QueryEscape(id) }

func (u *user) get(path string) *page { return u.send(http.MethodGet, path, nil, nil) }

func (u *user) send(method, path string, header http.Header, body io.Reader) *page {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), method, u.base+path, body)
	require.NoError(u.t, err)
	maps.Copy(request.Header, header)
	response, err := u.http.Do(request)
	require.NoError(u.t, err)
	defer response.Body.Close()
	root, err := html.Parse(response.Body)
	require.NoError(u.t, err)
	return &page{user: u, status: response.StatusCode, path: response.Request.URL.RequestURI(), header: response.Header, root: root, sends: http.Header{}}
}

type page struct {
	*user
	status int
	path   string
	header http.Header
	root   *html.Node
	// sends are extra headers, and file the chosen file, for the next press.
	sends http.Header
	file  *string
}

func attribute(node *html.Node, name string) (value string, found bool) {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func attr(node *html.Node, name string) string {
	value, _ := attribute(node, name)
	return value
}

func rawText(node *html.Node) string {
	var text strings.Builder
	for child := range node.Descendants() {
		if child.Type == html.TextNode {
			text.WriteString(child.Data)
		} else if slices.Contains([]string{"td", "dd", "small"}, child.Data) {
			text.WriteByte(' ')
		}
	}
	return text.String()
}

func textOf(node *html.Node) string { return strings.Join(strings.Fields(rawText(node)), " ") }

func elements(root *html.Node, tags ...string) (found []*html.Node) {
	for node := range root.Descendants() {
		if node.Type == html.ElementNode && (len(tags) == 0 || slices.Contains(tags, node.Data)) {
			found = append(found, node)
		}
	}
	return found
}

func (p *page) text() string { return textOf(p.root) }

// is requires the status, and each of the texts.
func (p *page) is(status int, texts ...string) *page {
	p.t.Helper()
	require.Equal(p.t, status, p.status, p.text())
	for _, text := range texts {
		require.Contains(p.t, p.text(), text)
	}
	return p
}

func (p *page) find(what string, matches func(*html.Node) bool, tags ...string) *html.Node {
	p.t.Helper()
	all := elements(p.root, tags...)
	index := slices.IndexFunc(all, matches)
	require.GreaterOrEqual(p.t, index, 0, "no %q in: %s", what, p.text())
	return all[index]
}

func (p *page) labelled(tag, label string) *html.Node {
	p.t.Helper()
	return p.find(label, func(n *html.Node) bool { return textOf(n) == label }, tag)
}

func (p *page) byID(id string) *html.Node {
	p.t.Helper()
	return p.find(id, func(n *html.Node) bool { return attr(n, "id") == id })
}

func (p *page) part(id string) string { return textOf(p.byID(id)) }

func (p *page) follow(label string) *page {
	p.t.Helper()
	return p.get(attr(p.labelled("a", label), "href"))
}

// open follows the link that a screen reader would call by this name.
func (p *page) open(name string) *page {
	p.t.Helper()
	return p.get(attr(p.find(name, func(n *html.Node) bool { return strings.HasPrefix(attr(n, "aria-label"), name) }, "a"), "href"))
}

func valuesOf(form *html.Node) url.Values {
	values := url.Values{}
	for _, control := range elements(form, "input", "textarea", "select") {
		name, value := attr(control, "name"), attr(control, "value")
		if control.Data == "textarea" {
			value = rawText(control)
		}
		for _, option := range elements(control, "option") {
			if _, selected := attribute(option, "selected"); selected {
				value = attr(option, "value")
			}
		}
		if _, checked := attribute(control, "checked"); attr(control, "type") == "checkbox" && !checked {
			value = ""
		}
		values.Set(name, strings.ReplaceAll(value, "\n", "\r\n"))
	}
	return values
}

// holds requires pairs of a field's name and its value.
func (p *page) holds(pairs ...string) *page {
	p.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		require.Equal(p.t, pair[1], valuesOf(p.root).Get(pair[0]), pair[0])
	}
	return p
}

func (p page) choose(file string) *page {
	p.file = &file
	return &p
}

// press types pairs of a field's name and its value, and submits the button's form.
func (p *page) press(label string, pairs ...string) *page {
	p.t.Helper()
	button := p.labelled("button", label)
	form := button
	for form.Data != "form" {
		form = form.Parent
	}
	values := valuesOf(form)
	for pair := range slices.Chunk(pairs, 2) {
		require.True(p.t, values.Has(pair[0]), "the form has no field %s", pair[0])
		values.Set(pair[0], pair[1])
	}
	if name := attr(button, "name"); name != "" {
		values.Set(name, attr(button, "value"))
	}
	if attr(form, "method") == "" {
		return p.get(attr(form, "action") + "?" + values.Encode())
	}
	kind, body := "application/x-www-form-urlencoded", bytes.NewBufferString(values.Encode())
	if attr(form, "enctype") == "multipart/form-data" {
		kind, body = p.multipart(values)
	}
	header := p.sends.Clone()
	header.Set("Content-Type", kind)
	return p.send(http.MethodPost, attr(form, "action"), header, body)
}

func (p *page) multipart(values url.Values) (kind string, body *bytes.Buffer) {
	body = &bytes.Buffer{}
	writer := multipart.NewWriter(body)
	for name := range values {
		require.NoError(p.t, writer.WriteField(name, values.Get(name)))
	}
	if p.file != nil {
		part, err := writer.CreateFormFile("file", "contracts.csv")
		require.NoError(p.t, err)
		_, err = io.WriteString(part, *p.file)
		require.NoError(p.t, err)
	}
	require.NoError(p.t, writer.Close())
	return writer.FormDataContentType(), body
}

func (p *page) search(text string) *page {
	form := p.find("the search", func(n *html.Node) bool { return attr(n, "class") == "search" }, "form")
	return p.post(attr(form, "action"), "q", text)
}

// post sends a form that has one field and no button.
func (u *user) post(path, name, value string) *page {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	return u.send(http.MethodPost, path, header, strings.NewReader(url.Values{name: {value}}.Encode()))
}
