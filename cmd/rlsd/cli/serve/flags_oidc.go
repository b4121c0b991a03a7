package serve

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/server/console/identity"
	"example.com/rlsd/tiers"
)

const clientSecretVariable = "RLSD_OIDC_CLIENT_SECRET"

func (o *options) oidcFlags(flags *pflag.FlagSet) func() error {
	config := &o.OIDC
	flags.StringVar(&config.Issuer, "oidc-issuer", "", "`URL` of the OpenID Connect provider through which people sign in to the console")
	flags.StringVar(&config.ClientID, "oidc-client-id", "", "the console's client `id` at that provider")
	secretFile := flags.String("oidc-client-secret-file", "", "`file` that holds the client's secret, if "+clientSecretVariable+" is not set")
	members := map[tiers.Role]*[]string{
		tiers.Admin:  flags.StringSlice("oidc-admins", nil, "`members` with the admin role: each is group:NAME, a verified e-mail address, or *@DOMAIN"),
		tiers.Editor: flags.StringSlice("oidc-editors", nil, "`members` with the editor role"),
		tiers.Viewer: flags.StringSlice("oidc-viewers", nil, "`members` with the viewer role"),
	}
	flags.StringVar(&config.GroupsClaim, "oidc-groups-claim", "groups", "`name` of the claim that lists a person's groups")
	flags.StringSliceVar(&config.Scopes, "oidc-scopes", nil, "`scopes` to ask for besides openid, email, profile and, if the provider lists it, groups")
	return func() (err error) {
		if config.Roles, err = readRoles(members); err != nil {
			return err
		}
		switch {
		case config.Issuer == "" && (config.ClientID != "" || *secretFile != "" || len(config.Roles) > 0):
			return errors.New("the --oidc-* flags need --oidc-issuer")
		case config.Issuer == "":
			return nil
		case !isSafeIssuer(config.Issuer):
			return fmt.Errorf("--oidc-issuer %q is not an https:// URL; http:// will do only on loopback", config.Issuer)
		case config.ClientID == "":
			return errors.New("--oidc-issuer needs --oidc-client-id")
		case len(config.Roles) == 0:
			return errors.New("nobody could sign in through --oidc-issuer; give --oidc-admins, --oidc-editors or --oidc-viewers")
		}
		config.ClientSecret, err = clientSecret(*secretFile)
		return err
	}
}

func readRoles(members map[tiers.Role]*[]string) (identity.Roles, error) {
	roles := identity.Roles{}
	for role, list := range members {
		for _, member := range *list {
			member = strings.TrimSpace(member)
			if err := identity.CheckMember(member); err != nil {
				return nil, fmt.Errorf("a member of --oidc-admins, --oidc-editors or --oidc-viewers: %w", err)
			}
			roles[role] = append(roles[role], member)
		}
	}
	return roles, nil
}

// isSafeIssuer asks for TLS, because whoever answers at the issuer's address can make anyone an admin.
func isSafeIssuer(issuer string) bool {
	parsed, err := url.Parse(issuer)
	return err == nil && parsed.Host != "" &&
		(parsed.Scheme == "https" || parsed.Scheme == "http" && kit.IsLoopback(net.JoinHostPort(parsed.Hostname(), "80")))
}

func clientSecret(file string) (string, error) {
	secret := strings.TrimSpace(os.Getenv(clientSecretVariable))
	if secret == "" && file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("read --oidc-client-secret-file: %w", err)
		}
		secret = strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	}
	if secret == "" {
		return "", errors.New("--oidc-issuer needs the client's secret, in " + clientSecretVariable + " or --oidc-client-secret-file")
	}
	return secret, nil
}
