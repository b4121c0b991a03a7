package rules

// Config is one domain's rules as they were written, before they are checked.
// Its YAML and JSON forms are those of a rules file.
type Config struct {
	Domain string `json:"domain" yaml:"domain"`
	// AccountQuota says whether an account that a descriptor names is also held to its plan.
	AccountQuota *bool        `json:"account_quota,omitempty" yaml:"account_quota,omitempty"`
	Descriptors  []Descriptor `json:"descriptors,omitempty" yaml:"descriptors,omitempty"`
	At           Position     `json:"-" yaml:"-"`
}

// Descriptor is a node of the tree. With no Value it matches any value of its Key.
type Descriptor struct {
	Key            string           `json:"key" yaml:"key"`
	Value          string           `json:"value,omitempty" yaml:"value,omitempty"`
	RateLimit      *RateLimit       `json:"rate_limit,omitempty" yaml:"rate_limit,omitempty"`
	RateLimits     []RateLimit      `json:"rate_limits,omitempty" yaml:"rate_limits,omitempty"`
	Charge         map[string]int64 `json:"charge,omitempty" yaml:"charge,omitempty"`
	Reserve        map[string]int64 `json:"reserve,omitempty" yaml:"reserve,omitempty"`
	ShadowMode     bool             `json:"shadow_mode,omitempty" yaml:"shadow_mode,omitempty"`
	QuotaMode      bool             `json:"quota_mode,omitempty" yaml:"quota_mode,omitempty"`
	ShareThreshold bool             `json:"share_threshold,omitempty" yaml:"share_threshold,omitempty"`
	DetailedMetric bool             `json:"detailed_metric,omitempty" yaml:"detailed_metric,omitempty"`
	ValueToMetric  bool             `json:"value_to_metric,omitempty" yaml:"value_to_metric,omitempty"`
	Metadata       map[string]any   `json:"metadata,omitempty" yaml:"metadata,omitempty"`
	Descriptors    []Descriptor     `json:"descriptors,omitempty" yaml:"descriptors,omitempty"`
	At             Position         `json:"-" yaml:"-"`

	// pattern is the wildcard or endpoint as it was written, if Value has a stand-in for an API key in it.
	pattern string
}

// RateLimit is one window of a Descriptor.
type RateLimit struct {
	Name            string     `json:"name,omitempty" yaml:"name,omitempty"`
	Unit            string     `json:"unit,omitempty" yaml:"unit,omitempty"`
	UnitMultiplier  uint32     `json:"unit_multiplier,omitempty" yaml:"unit_multiplier,omitempty"`
	RequestsPerUnit *uint32    `json:"requests_per_unit,omitempty" yaml:"requests_per_unit,omitempty"`
	Unlimited       bool       `json:"unlimited,omitempty" yaml:"unlimited,omitempty"`
	Replaces        []Replaced `json:"replaces,omitempty" yaml:"replaces,omitempty"`
	// At is the place of the unit if there is one, since most mistakes are in it.
	At Position `json:"-" yaml:"-"`
}

// Replaced names a limit that another one replaces.
type Replaced struct {
	Name string   `json:"name" yaml:"name"`
	At   Position `json:"-" yaml:"-"`
}
