package answer

// ForgedHeaders returns regular expressions for the names, in lower case, of the headers
// that a gateway must remove from a client's request. Envoy would find a single one too large.
//
// WSGI, Rack and PHP read a look-alike such as x_account_id or x.account.id as
// the header x-account-id, so a dash in a name stands for any punctuation.
func ForgedHeaders() []string {
	const (
		dash      = "[!-.^-`|~]"
		falseDash = "[!-,.^-`|~]"
		rest      = "[!-~]*"
	)
	return []string{
		// The API trusts these, so no spelling of them may come from a client.
		"x" + dash + "(account" + dash + "id|rlsd" + dash + rest + ")",
		// rlsd reads the request id and the overrides of the method. It would not see a look-alike of those.
		"x(" + falseDash + "(request" + dash + "id|(http" + dash + ")?method" + rest + ")" +
			"|-(request|http|(http-)?method)" + falseDash + "(id|override|method" + rest + "))",
	}
}
