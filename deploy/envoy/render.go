package envoy

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

//go:embed envoy.yaml.tmpl
var source string

// view is a checked Config, with its addresses taken apart for the template.
type view struct {
	Config
	ListenSocket, AdminSocket    *socket
	UpstreamCluster, RlsdCluster cluster
}

// Render returns Envoy's bootstrap file, as YAML.
func (c Config) Render() ([]byte, error) {
	v, err := c.view()
	if err != nil {
		return nil, err
	}
	// Go's quoted strings are also YAML's.
	functions := template.FuncMap{"quote": strconv.Quote, "isIP": isIP, "contains": strings.Contains}
	var out bytes.Buffer
	err = template.Must(template.New("envoy").Funcs(functions).Parse(source)).Execute(&out, v)
	return out.Bytes(), err
}

func (c Config) view() (v view, err error) {
	v.Config = c
	switch {
	case !slices.Contains([]Variant{Keys, JWT, Minimal}, c.Variant):
		return v, fmt.Errorf("unknown variant %q; choose %s, %s or %s", c.Variant, Keys, JWT, Minimal)
	case c.AccountKey == "":
		return v, errors.New("the account key is empty; give the one that rlsd serves with")
	case c.Variant == JWT && slices.Contains([]string{c.JWT.Issuer, c.JWT.Audience, c.JWT.JWKS, c.JWT.Claim}, ""):
		return v, errors.New("the jwt variant needs an issuer, an audience, a JWKS file and a claim")
	case c.AdmitUnchecked && (c.Variant != Keys || !c.FailOpen):
		return v, errors.New("admitting unchecked keys needs the keys variant, and failing open as well")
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
	v.TLS, err = c.TLS.complete(v.RlsdCluster.Sockets)
	return v, err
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
