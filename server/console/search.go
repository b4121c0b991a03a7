package console

import (
	"net/http"
	"strings"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// search is a POST because the text may be an API key, which must stay out of
// addresses and so out of the browser's history and any proxy's log.
func search(v *visit) error {
	text := v.value("q")
	if text == "" {
		return v.redirect("/accounts")
	}
	found, err := v.api.FindKey(v.ctx, &adminv1.FindKeyRequest{Secret: text})
	switch code := connect.CodeOf(err); {
	case err == nil:
		return v.redirect(link("/account", "id", found.Account, "key", found.Key.Id))
	case code != connect.CodeNotFound && code != connect.CodeInvalidArgument:
		return err
	case looksSecret(text):
		v.r.Form.Del("q")
		return refusal{http.StatusNotFound, "no account has that key, and none had it; check that all of it was pasted"}
	default:
		return v.redirect(link("/accounts", "q", text))
	}
}

func looksSecret(text string) bool {
	return strings.Contains(text, tiers.KeyPrefix) || strings.Contains(text, tiers.TokenPrefix)
}
