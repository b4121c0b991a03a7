package rules

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAddressesMatchTheNarrowestRangeAndAreCountedByClient(t *testing.T) {
	domain := load(t, `
domain: api
descriptors:
  - {key: remote_address, rate_limit: &l {unit: hour, requests_per_unit: 3}}
  - {key: remote_address, value: "192.0.*", rate_limit: *l}
  - {key: remote_address, value: 10.0.0.0/8, rate_limit: *l}
  - {key: remote_address, value: 10.1.9.9/16, rate_limit: *l, share_threshold: true}
  - {key: remote_address, value: 10.1.2.3, rate_limit: *l}
  - {key: remote_address, value: "::ffff:172.16.0.0/108", rate_limit: *l}
  - {key: remote_address, value: "2001:DB8::/32", rate_limit: *l}
  - {key: remote_address, value: "2001:db8:0::1", rate_limit: *l}
  - {key: client, value: "::/0", rate_limit: *l}
  - {key: masked_remote_address, value: 10.0.0.0/8, rate_limit: *l}`)
	assert.Empty(t, domain.Warnings)
	for entry, want := range map[string][2]string{
		"remote_address=10.2.0.1":          {"10.0.0.0/8", "10.2.0.1"},
		"remote_address=10.2.0.1:443":      {"10.0.0.0/8", "10.2.0.1"},
		"remote_address=::ffff:a02:1":      {"10.0.0.0/8", "10.2.0.1"},
		"remote_address=10.1.0.1":          {"10.1.9.9/16", "10.1.9.9/16"},
		"remote_address=[::ffff:10.1.2.3]": {"10.1.2.3", "10.1.2.3"},
		"remote_address=172.17.0.1":        {"::ffff:172.16.0.0/108", "172.17.0.1"},
		"remote_address=::ffff:192.0.2.1":  {"192.0.*", "192.0.2.1"},
		"remote_address=2001:DB8::1":       {"2001:db8:0::1", "2001:db8::/64"},
		"remote_address=[2001:db8::2]:80":  {"2001:DB8::/32", "2001:db8::/64"},
		"remote_address=fe80::1:2%eth0":    {"", "fe80::/64"},
		"remote_address=11.0.0.1":          {"", "11.0.0.1"},
		"remote_address=unix:socket":       {"", "unix:socket"},
		"client=2001:db8:0:7::9":           {"::/0", "2001:db8:0:7::/64"},
		"masked_remote_address=10.0.0.0/8": {"10.0.0.0/8", "10.0.0.0/8"},
	} {
		match := matchesOf(domain, descriptor(entry))[0]
		assert.Equal(t, want, [2]string{match.Rule.last.descriptor.Value, string(match.Entries[0].Value)}, entry)
	}
	assert.Nil(t, only(domain, descriptor("client=10.0.0.1")), "an IPv6 range holds no IPv4 address")
	assert.True(t, domain.Rule("remote_address=10.0.0.0/8").Varies(0))
	assert.False(t, domain.Rule("remote_address=10.1.9.9/16").Varies(0))
	assert.False(t, domain.Rule("masked_remote_address=10.0.0.0/8").Varies(0))
}

func TestTheIPv6PrefixIsASetting(t *testing.T) {
	for prefix, want := range map[int]string{48: "2001:db8:1::/48", 128: "2001:db8:1:2::3"} {
		assert.Equal(t, want, string(AppendClient(nil, []byte("2001:0db8:1:2::3"), prefix)))
	}
}
