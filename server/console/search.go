package console

import (
	"net/http"
	"slices"
	"strings"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// Whatever is typed into a search or a filter may be an API key or a token, and a URL ends up in the
// browser's history and in the logs of proxies. So every search is a POST. If the text finds
// something, the console would show that text anyway. Only then does the browser go on to a URL that
// holds it.

// search serves the box at the top of every page.
func search(v *visit) error {
	if v.value("q") == "" {
		return v.redirect("/accounts")
	}
	found, err := v.api.FindKey(v.ctx, &adminv1.FindKeyRequest{Secret: v.value("q")})
	switch {
	case err == nil:
		return v.redirect(link("/account", "id", found.Account, "key", found.Key.Id))
	case connect.CodeOf(err) != connect.CodeNotFound:
		return err
	}
	v.revisit = "/accounts"
	return showAccounts(v)
}

func (c *console) holdsSecret(text string) bool {
	return tiers.HoldsOwnSecret(text) || c.rootToken != "" && strings.Contains(text, c.rootToken)
}

// posted reports whether the request comes from a form, so that its values are in no URL yet.
func (v *visit) posted() bool { return v.r.Method == http.MethodPost }

// pager leads to a listing's first and next pages, where they are not this one.
type pager struct {
	First, Next string
	// Posted has the fields of a form that leads to the next page. It takes the place of the links
	// while a search has found nothing, since its text may be a secret and must stay out of URLs.
	Posted []hiddenField
}

type hiddenField struct{ Name, Value string }

// pager takes the listing's filters as pairs of a name and a value.
func (v *visit) pager(nextToken string, filters ...string) (p pager) {
	onward := append(slices.Clip(filters), "page", nextToken)
	switch {
	case nextToken != "" && v.posted():
		for pair := range slices.Chunk(onward, 2) {
			p.Posted = append(p.Posted, hiddenField{pair[0], pair[1]})
		}
	case nextToken != "":
		p.Next = link(v.r.URL.Path, onward...)
	}
	if v.value("page") != "" && !v.posted() {
		p.First = link(v.r.URL.Path, filters...)
	}
	return p
}
