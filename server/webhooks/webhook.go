package webhooks

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/rlsd/tiers"
)

const (
	// maxWebhooks, with the size of each one's outbox, bounds what webhooks keep in etcd.
	maxWebhooks = 10
	maxURLBytes = 2048
	// maxPercents bounds the events that one account can cause in one period.
	maxPercents = 10
	// maxPercent is above 100 because overage lets an account use more than is included.
	maxPercent = 1000
)

// Webhook is a receiver of events. It never changes once it is made.
type Webhook struct {
	ID, Secret string
	Created    time.Time
	Options
}

// Options is what an admin chooses for a webhook.
type Options struct {
	URL string
	// Events are the types that it takes. None means all.
	Events []string
	// Percents are the shares of a limit at which it is told. None means 80 and 100.
	Percents []int32
	// TextOnly leaves every field but "text" out of its deliveries.
	TextOnly bool
}

// check refuses options that cannot work.
func (o Options) check() error {
	if err := checkURL(o.URL); err != nil {
		return tiers.Invalid("url", "%v", err)
	}
	if err := checkEvents(o.Events); err != nil {
		return tiers.Invalid("events", "%v", err)
	}
	if len(o.Percents) > 0 && !o.takesType(UsageThreshold) {
		return tiers.Invalid("at", "it applies to %s events, which this webhook would not get", UsageThreshold)
	}
	if len(o.Percents) > maxPercents || slices.ContainsFunc(o.Percents, func(percent int32) bool { return percent < 1 || percent > maxPercent }) {
		return tiers.Invalid("at", "give up to %d percentages from 1 to %d, such as 50,80,100", maxPercents, maxPercent)
	}
	return nil
}

// duplicates reports whether both would send the same events to the same receiver.
func (o Options) duplicates(other Options) bool {
	return o.URL == other.URL && slices.Equal(o.Events, other.Events) && slices.Equal(o.At(), other.At()) && o.TextOnly == other.TextOnly
}

// newSecret returns a signing secret in the form of the Standard Webhooks specification.
func newSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// Host is the only part of the URL that may be shown: the rest can hold a secret.
func (w Webhook) Host() string {
	parsed, err := url.Parse(w.URL)
	if err != nil {
		return ""
	}
	return parsed.Host
}

// Takes lists the types of event that the webhook gets.
func (o Options) Takes() []string {
	if len(o.Events) == 0 {
		return EventTypes()
	}
	return o.Events
}

// At lists the shares of a limit, in percent, at which the webhook gets an event.
func (o Options) At() []int32 {
	switch {
	case !o.takesType(UsageThreshold):
		return nil
	case len(o.Percents) == 0:
		return []int32{80, 100}
	}
	return o.Percents
}

func (o Options) takesType(eventType string) bool { return slices.Contains(o.Takes(), eventType) }

func (o Options) takes(event Event) bool {
	return o.takesType(event.Type) && (event.onlyAt == 0 || slices.Contains(o.At(), event.onlyAt))
}

// checkURL refuses what cannot be a receiver's address, without quoting it.
func checkURL(address string) error {
	if len(address) > maxURLBytes {
		return fmt.Errorf("the URL has %d bytes, and the limit is %d", len(address), maxURLBytes)
	}
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return errors.New("give a whole http or https URL, such as https://hooks.example.com/rlsd")
	}
	if _, err := strconv.ParseUint(parsed.Port(), 10, 16); err != nil && parsed.Port() != "" {
		return errors.New("give a port of at most 65535")
	}
	return nil
}

// checkEvents refuses a type of event that does not exist.
func checkEvents(eventTypes []string) error {
	for _, eventType := range eventTypes {
		if !slices.Contains(EventTypes(), eventType) {
			return fmt.Errorf("there is no event %.70q; choose from %s", eventType, strings.Join(EventTypes(), ", "))
		}
	}
	return nil
}
