package envoyconfig

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/deploy/envoy"
)

func newEnvoyConfigCommand() *cobra.Command {
	var server kit.AdminClient
	config := envoy.Default()
	variant := kit.Choice{Value: string(config.Variant), Allowed: []string{string(envoy.Keys), string(envoy.JWT), string(envoy.Minimal)}}
	cmd := &cobra.Command{
		Use:   "envoy-config",
		Short: "Print an Envoy configuration that puts rlsd in front of an API",
		Long: `Print an Envoy configuration that puts rlsd in front of an API. It works on Envoy 1.37 to 1.40.

In the keys variant, one call to rlsd checks the API key and meters it. The jwt
variant takes the account from a token that Envoy verifies. The minimal one
authenticates nobody. Files are named as Envoy will find them, and are not read here.

Envoy writes a few errors without rlsd, such as the 503. Their link is read now
from the server's settings, unless --doc-url gives it.

If RLSD_GATEWAY_TOKEN is set, the output holds it, and Envoy sends it to rlsd.`,
		Example: `  rlsd envoy-config > envoy.yaml
  rlsd envoy-config --envoy-listen 0.0.0.0:10000 --upstream api:8080 --rlsd rlsd-1:8081,rlsd-2:8081
  rlsd envoy-config --public /healthz,/docs/ --strip-key --cors-origin https://app.example.com
  rlsd envoy-config --quota-path /quota --rlsd-http 127.0.0.1:8083
  rlsd envoy-config --rlsd rlsd:8081 --rlsd-ca ca.pem --rlsd-cert envoy.pem --rlsd-key envoy.key
  rlsd envoy-config --variant jwt --jwt-issuer https://auth.example.com --jwt-jwks jwks.json --jwt-claim org`,
		Args: kit.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Variant = envoy.Variant(variant.Value)
			config.GatewayToken = strings.TrimSpace(os.Getenv("RLSD_GATEWAY_TOKEN"))
			// The minimal variant writes no error of its own.
			if !cmd.Flags().Changed("doc-url") && config.Variant != envoy.Minimal {
				if settings, err := server.TrySettings(cmd.Context()); err == nil {
					config.DocURL = settings.GetDocUrl()
				} else {
					note(cmd, "the server's settings could not be read, so Envoy's own errors link to "+config.DocURL+
						". For another page, pass --doc-url, or --server and an admin token.")
				}
			}
			rendered, err := config.Render()
			if err != nil {
				return kit.UsageError(cmd, err)
			}
			if config.Variant == envoy.Keys && config.FailOpen && !config.AdmitUnchecked {
				note(cmd, "while rlsd is down, key checks fail too, so requests still get a 503. "+
					"Run several replicas, or add --admit-unchecked if your API checks keys itself.")
			}
			_, err = cmd.OutOrStdout().Write(rendered)
			return err
		},
	}
	server.BindServer(cmd)
	variant.Bind(cmd, "variant", "", "where the account comes from")
	flags := cmd.Flags()
	// These flags are not called --listen or --tls-*, because those names mean rlsd's own address and
	// files.
	flags.StringVar(&config.Listen, "envoy-listen", config.Listen, "`IP:PORT` on which Envoy takes API requests")
	flags.StringVar(&config.Admin, "envoy-admin", "", "`IP:PORT` of Envoy's admin port, which has no authentication (default: off)")
	flags.StringVar(&config.Upstream, "upstream", config.Upstream, "`HOST:PORT` of the API")
	flags.DurationVar(&config.UpstreamTimeout, "upstream-timeout", config.UpstreamTimeout, "how long the API may take to begin an answer, or 0 for no limit; a streamed answer then runs on")
	flags.StringSliceVar(&config.Rlsd, "rlsd", config.Rlsd, "`HOST:PORT,...` of the replicas; a DNS name stands for all of its addresses")
	flags.StringVar(&config.AccountKey, "account-key", config.AccountKey, "descriptor `key` of the account, as given to rlsd serve")
	flags.StringVar(&config.Domain, "domain", config.Domain, "`domain` of the rules that apply")
	flags.StringVar(&config.DocURL, "doc-url", config.DocURL, "`URL` in the errors that Envoy writes without rlsd, in place of that in the server's settings")
	flags.UintVar(&config.TrustedHops, "trusted-hops", 0, "`number` of load balancers in front of Envoy that append to X-Forwarded-For")
	flags.StringSliceVar(&config.Public, "public", nil, "`PATH,...` that need no key and cost nothing; one that ends in / covers all below it")
	flags.StringSliceVar(&config.CORSOrigins, "cors-origin", nil, "`ORIGIN,...` whose pages may call the API from a browser, or * for any; preflights are free")
	flags.StringVar(&config.QuotaPath, "quota-path", "", "`path` at which a customer's key shows its quota; needs --rlsd-http")
	flags.StringSliceVar(&config.RlsdHTTP, "rlsd-http", nil, "`HOST:PORT,...` of the replicas' --http-listen, for --quota-path")
	flags.BoolVar(&config.StripKey, "strip-key", false, "keep the Authorization and X-Api-Key headers from the API")
	flags.BoolVar(&config.KeepQuotaHeaders, "keep-quota-headers", false, "pass on the API's own quota headers, for rlsd serve --headers none")
	flags.BoolVar(&config.FailOpen, "fail-open", false, "let a request through when its rate-limit call fails; keys are then checked in a second call, whose failure stays a 503")
	flags.BoolVar(&config.AdmitUnchecked, "admit-unchecked", false, "with --fail-open, let anyone through when the key check fails; only for an API that checks keys itself")
	flags.StringVar(&config.TLS.CA, "rlsd-ca", "", "PEM `file` of the authority that signed rlsd's certificate; turns on TLS")
	flags.StringVar(&config.TLS.Cert, "rlsd-cert", "", "PEM `file` of the certificate that Envoy presents to rlsd, for mutual TLS")
	flags.StringVar(&config.TLS.Key, "rlsd-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&config.TLS.ServerName, "rlsd-server-name", "", "`name` to expect in rlsd's certificate (default: the host in --rlsd)")
	flags.StringVar(&config.JWT.Issuer, "jwt-issuer", config.JWT.Issuer, "`issuer` that a token must name")
	flags.StringVar(&config.JWT.Audience, "jwt-audience", config.JWT.Audience, "`audience` that a token must name")
	flags.StringVar(&config.JWT.JWKS, "jwt-jwks", config.JWT.JWKS, "JWKS `file` of the issuer's public keys")
	flags.StringVar(&config.JWT.Claim, "jwt-claim", config.JWT.Claim, "`claim` that holds the account, as a string or a number; one with a dot, such as the nested org.id, needs Envoy 1.40")
	return cmd
}

// note is a YAML comment, because `docker run -t` sends both outputs to the same file.
func note(cmd *cobra.Command, text string) { cmd.PrintErrln("# Note: " + text) }
