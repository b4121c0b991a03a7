package envoy

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

func (c Config) view() (v view, err error) {
	v.Config = c
	if err := errors.Join(c.checkOptions(), c.checkURLs()); err != nil {
		return v, err
	}
	if v.ListenSocket, err = parseListener("listen", c.Listen); err != nil {
		return v, err
	}
	if c.Admin != "" {
		if v.AdminSocket, err = parseListener("admin", c.Admin); err != nil {
			return v, err
		}
	}
	if v.UpstreamCluster, err = parseCluster("upstream", c.Upstream); err != nil {
		return v, err
	}
	if v.RlsdCluster, err = parseCluster("rlsd", c.Rlsd...); err != nil {
		return v, err
	}
	if c.QuotaPath != "" {
		if v.RlsdHTTPCluster, err = parseCluster("rlsd_http", c.RlsdHTTP...); err != nil {
			return v, err
		}
	}
	v.TLS, err = c.TLS.complete(v.RlsdCluster.Sockets)
	return v, err
}

func (c Config) checkOptions() error {
	switch {
	case !slices.Contains([]Variant{Keys, JWT, Minimal}, c.Variant):
		return fmt.Errorf("unknown variant %q; choose %s, %s or %s", c.Variant, Keys, JWT, Minimal)
	case c.AccountKey == "":
		return errors.New("the account key is empty; give the one that rlsd serves with")
	case c.UpstreamTimeout != 0 && c.UpstreamTimeout < time.Millisecond:
		return errors.New("the upstream timeout must be at least 1ms, or 0 for no limit")
	case c.Domain == "":
		return errors.New("the domain is empty; give the one in your rules, or any name if you have none")
	case c.Variant == JWT && slices.Contains([]string{c.JWT.Issuer, c.JWT.Audience, c.JWT.JWKS, c.JWT.Claim}, ""):
		return errors.New("the jwt variant needs an issuer, an audience, a JWKS file and a claim")
	case c.AdmitUnchecked && (c.Variant != Keys || !c.FailOpen):
		return errors.New("admitting unchecked keys needs the keys variant, and failing open as well")
	case c.AdmitUnchecked && c.StripKey:
		return errors.New("admitting unchecked keys is for an API that checks keys itself, so the key cannot be stripped")
	case c.QuotaPath != "" && c.Variant != Keys:
		return errors.New("the quota path shows the quota of an API key, so it needs the keys variant")
	case (c.QuotaPath == "") != (len(c.RlsdHTTP) == 0):
		return errors.New("give both the quota path and the addresses of rlsd's HTTP port, which serves it")
	case strings.ContainsFunc(c.GatewayToken, unicode.IsControl):
		return errors.New("the gateway token has a control character, which no header can carry")
	}
	return nil
}

// checkURLs refuses the paths and origins that Envoy would accept but never match.
func (c Config) checkURLs() error {
	paths := slices.Clone(c.Public)
	if c.QuotaPath != "" {
		paths = append(paths, c.QuotaPath)
	}
	for _, path := range paths {
		if !strings.HasPrefix(path, "/") || strings.ContainsAny(path, "?#* ") {
			return fmt.Errorf("%q is not a plain path, such as /healthz, or /docs/ for everything below it", path)
		}
	}
	if slices.Contains(c.Public, "/") {
		return errors.New(`the public path "/" would open the whole API`)
	}
	for _, origin := range c.CORSOrigins {
		parsed, err := url.Parse(origin)
		if origin != "*" && (err != nil || strings.Contains(origin, "*") || origin != strings.ToLower(parsed.Scheme+"://"+parsed.Host)) {
			return fmt.Errorf("%q is neither * nor an origin as browsers send it, such as https://app.example.com", origin)
		}
	}
	if page, err := url.Parse(c.DocURL); err != nil || page.Host == "" {
		return fmt.Errorf("the doc URL %q is not a whole URL, such as https://example.com/errors", c.DocURL)
	}
	return nil
}

// complete checks the settings and fills in the server name.
func (t TLS) complete(replicas []socket) (TLS, error) {
	switch {
	case t == TLS{}:
	case t.CA == "":
		return t, errors.New("TLS to rlsd needs the CA that signed rlsd's certificate")
	case (t.Cert == "") != (t.Key == ""):
		return t, errors.New("mutual TLS to rlsd needs both a certificate and its key")
	case t.ServerName == "":
		t.ServerName = replicas[0].Host
		if slices.ContainsFunc(replicas, func(s socket) bool { return s.Host != t.ServerName }) {
			return t, errors.New("the replicas have different hosts; give a server name that all of their certificates hold")
		}
	}
	return t, nil
}
