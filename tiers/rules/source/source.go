// Package source keeps a rules.Registry in step with where rules are kept:
// files, an xDS server, or etcd. Whatever goes wrong with a source, its last
// good rules stay in force, and the log and the metrics say so.
package source

import (
	"errors"
	"log/slog"

	"example.com/rlsd/internal/logging"
	"example.com/rlsd/tiers/credential"
	"example.com/rlsd/tiers/rules"
)

// Config is what every source needs.
type Config struct {
	Registry *rules.Registry
	Options  rules.Options
	Log      *slog.Logger
}

const failureMessage = "cannot load the rules; the last good ones stay in force"

// publisher hands the outcome of each load to the registry and the log.
type publisher struct {
	Config
	source      rules.Source
	failures    *logging.FailureLog
	lastFailure string
}

func newPublisher(config Config, source rules.Source) publisher {
	config.Log = config.Log.With("source", source.String())
	return publisher{Config: config, source: source, failures: logging.NewFailureLog(config.Log, failureMessage)}
}

func (p *publisher) publish(domains []*rules.Domain) {
	p.Registry.Replace(p.source, domains)
	p.failures.Report(nil)
	var count int
	for _, domain := range domains {
		count += len(domain.Rules)
		for _, warning := range domain.Warnings {
			p.Log.Warn("a rule may not do what was meant", "problem", credential.Conceal(p.Registry.Keys, warning.String()))
		}
	}
	p.Log.Info("loaded rules", "domains", len(domains), "rules", count)
	for _, status := range p.Registry.Status() {
		if len(status.Overridden) > 0 {
			p.Log.Warn("a domain comes from one source: files, else xDS, else etcd; remove it from the others",
				"domains", status.Overridden, "ignored_in", status.Source.String())
		}
	}
}

func (p *publisher) fail(err error) {
	// The error may quote a value that is an API key, and people with only the viewer role can read the error.
	err = p.concealed(err)
	p.Registry.Fail(p.source, err)
	if err.Error() != p.lastFailure {
		// A new cause is logged at once, and not held back as a repeat of the last.
		p.lastFailure, p.failures = err.Error(), logging.NewFailureLog(p.Log, failureMessage)
	}
	p.failures.Report(err)
}

func (p *publisher) concealed(err error) error {
	if text := credential.Conceal(p.Registry.Keys, err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}
