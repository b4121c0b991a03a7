package tiers

import (
	"cmp"
	"net/url"
	"strings"
	"time"
	"unicode"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const (
	// DefaultProduct is the default product until the settings name another.
	DefaultProduct = "listings"

	maxSettingBytes = 500

	defaultSlotSeconds = 600
	maxSlotSeconds     = 3600
	defaultIPv6Prefix  = 64
	minIPv6Prefix      = 16
	maxIPv6Prefix      = 128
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
	// TimeZone is the zone of the accounts that have none of their own.
	TimeZone string
	// ZoneChanges are the zones that have been the default, in order of time. They must not be altered.
	ZoneChanges []*tiersv1.BillingChange
	// SlotLifetime is how long a request in flight holds its slot, if its end is never reported.
	SlotLifetime time.Duration
	// IPv6Prefix is how many leading bits of an IPv6 address are counted as one client.
	IPv6Prefix int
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
		TimeZone:       cmp.Or(Billing(stored.GetZoneChanges()).GetTimeZone(), "UTC"),
		ZoneChanges:    stored.GetZoneChanges(),
		SlotLifetime:   time.Duration(cmp.Or(stored.GetSlotLifetimeSeconds(), defaultSlotSeconds)) * time.Second,
		IPv6Prefix:     int(cmp.Or(stored.GetIpv6Prefix(), defaultIPv6Prefix)),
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
	if seconds := stored.SlotLifetimeSeconds; seconds < 0 || seconds > maxSlotSeconds {
		c.Fault("slot_lifetime_seconds", "give 1 to %d seconds", maxSlotSeconds)
	}
	if settings.IPv6Prefix < minIPv6Prefix || settings.IPv6Prefix > maxIPv6Prefix {
		c.Fault("ipv6_prefix", "give %d to %d bits", minIPv6Prefix, maxIPv6Prefix)
	}
	// The message and the URL go into every denial's body, and into a header for nginx.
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

// SetDefaultZone changes the stored settings' zone from now on. An empty name restores UTC.
func (c *Checker) SetDefaultZone(stored *tiersv1.Settings, zone string, now int64) {
	if zone == "UTC" {
		zone = ""
	}
	stored.ZoneChanges = c.AddBillingChange(stored.ZoneChanges, &tiersv1.BillingChange{From: now, TimeZone: zone})
}
