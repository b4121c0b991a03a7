package serve

import (
	"errors"

	"github.com/spf13/pflag"

	"example.com/rlsd/server/answer"
)

func (o *options) decisionFlags(flags *pflag.FlagSet) func() error {
	o.Headers = answer.IETF
	flags.StringVar(&o.AccountKey, "account-key", "account", "`key` of the descriptor entry that holds the account")
	flags.Var(&o.Headers, "headers", "quota headers: ietf, x-ratelimit or none")
	flags.BoolVar(&o.Shadow, "shadow", false, "let every request pass, and count those that would be denied")
	return func() error {
		if o.AccountKey == "" {
			return errors.New("--account-key is empty")
		}
		return nil
	}
}
