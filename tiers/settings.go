package tiers

import (
	"cmp"
	"net/url"
	"strings"
	"unicode"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const (
	// DefaultProduct is the default product until the settings name another.
	DefaultProduct = "listings"

	maxSettingBytes = 500
)

// Settings apply to the whole service.
type Settings struct {
	Shadow bool
	// DefaultPlan applies to an account with no subscription in force.
	DefaultPlan string
	// DefaultProduct is that of a day pass, and of a subscription that names none.
	DefaultProduct string
	// Message is the text of a 429.
	Message string
	// DocURL is the page that explains the errors.
	DocURL string
}

// DefaultSettings give the published 429.
func DefaultSettings() *Settings { return SettingsOf(nil) }

// SettingsOf fills in the defaults.
func SettingsOf(stored *tiersv1.Settings) *Settings {
	return &Settings{
		Shadow:         stored.GetShadow(),
		DefaultPlan:    cmp.Or(stored.GetDefaultPlan(), launchPlan),
		DefaultProduct: cmp.Or(stored.GetDefaultProduct(), DefaultProduct),
		Message:        cmp.Or(stored.GetMessage(), "Too many requests. Slow down."),
		DocURL:         cmp.Or(stored.GetDocUrl(), "https://listingsapi.com/docs/error-codes"),
	}
}

// Settings checks the settings that are to be written, and puts their names in lower case.
func (c *Checker) Settings(stored *tiersv1.Settings, catalog *Catalog) {
	stored.DefaultPlan, stored.DefaultProduct = NormalName(stored.DefaultPlan), NormalName(stored.DefaultProduct)
	settings := SettingsOf(stored)
	if settings.DefaultPlan != catalog.Settings.DefaultPlan {
		c.KnownPlan("default_plan", settings.DefaultPlan, catalog)
	}
	c.Name("default_product", settings.DefaultProduct)
	// Both go into every denial's body, and into a header for nginx.
	oneLine := func(field, text string) bool {
		if len(text) > maxSettingBytes || strings.ContainsFunc(text, unicode.IsControl) {
			c.Fault(field, "give one line of up to %d bytes", maxSettingBytes)
			return false
		}
		return true
	}
	oneLine("message", settings.Message)
	if oneLine("doc_url", settings.DocURL) {
		if page, err := url.Parse(settings.DocURL); err != nil || page.Host == "" || page.Scheme != "http" && page.Scheme != "https" {
			c.Fault("doc_url", "%.70q is not a page's address: give one that starts with https://", settings.DocURL)
		}
	}
}
