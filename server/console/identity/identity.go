// Package identity asks the company's OpenID Connect provider who a person is, and
// says which role that person has. It stores nothing, so a sign-in that one
// replica begins can end on another.
package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"example.com/rlsd/tiers"
)

// providerTimeout bounds each request to the provider.
const providerTimeout = 10 * time.Second

// Config names the provider, and who gets which role. The zero Config lets nobody in.
type Config struct {
	Issuer, ClientID, ClientSecret string
	// GroupsClaim names the claim that lists a person's groups.
	GroupsClaim string
	// Scopes are asked for besides the usual ones.
	Scopes []string
	Roles  Roles
}

// Provider first contacts the issuer when somebody signs in, so that a replica starts while the issuer is down.
type Provider struct {
	config     Config
	client     *http.Client
	discovered atomic.Pointer[oidc.Provider]
}

// New returns a provider, which is off if the config has no issuer.
func New(config Config) *Provider {
	return &Provider{config: config, client: &http.Client{Timeout: providerTimeout}}
}

// Enabled reports whether people can sign in.
func (p *Provider) Enabled() bool { return p.config.Issuer != "" }

// Attempt is a sign-in that has gone to the provider. The browser keeps it, sealed, until it comes back.
type Attempt struct {
	// State ties the provider's answer to this browser, Nonce ties the ID token to
	// this attempt, and Verifier makes the code useless to anyone who intercepts it.
	State, Nonce, Verifier string
	CallbackURL            string
}

// Begin gives the address at which the person signs in. The provider then sends them to callbackURL.
func (p *Provider) Begin(ctx context.Context, callbackURL string) (address string, attempt Attempt, err error) {
	provider, err := p.discover(oidc.ClientContext(ctx, p.client))
	if err != nil {
		return "", Attempt{}, err
	}
	attempt = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), CallbackURL: callbackURL}
	return p.oauth(provider, attempt).AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), attempt, nil
}

// Finish trades the provider's code for the person. The caller has found the attempt by its State.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (Person, error) {
	ctx = oidc.ClientContext(ctx, p.client)
	provider, err := p.discover(ctx)
	if err != nil {
		return Person{}, err
	}
	tokens, err := p.oauth(provider, attempt).Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return Person{}, fmt.Errorf("the provider did not confirm the sign-in: %w", err)
	}
	said, err := p.verify(ctx, provider, tokens, attempt)
	if err != nil {
		return Person{}, fmt.Errorf("the provider's ID token is not valid: %w", err)
	}
	if err := p.addUserInfo(ctx, provider, tokens, said); err != nil {
		return Person{}, fmt.Errorf("the provider did not say who you are: %w", err)
	}
	return p.config.person(said)
}

// Caller gives a person the role that the config has for them now, so that taking
// a role away also takes it from the sessions that are open.
func (p *Provider) Caller(person Person) (caller tiers.Caller, hasRole bool) {
	role, found := p.config.Roles.of(person)
	if !found || person.Issuer != p.config.Issuer {
		return tiers.Caller{}, false
	}
	return tiers.Caller{Name: person.Name, Role: role, Person: true}, true
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	found, err := oidc.NewProvider(ctx, p.config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("the provider at %s cannot be used now: %w", p.config.Issuer, err)
	}
	p.discovered.Store(found)
	return found, nil
}

func (p *Provider) oauth(provider *oidc.Provider, attempt Attempt) *oauth2.Config {
	scopes := append([]string{oidc.ScopeOpenID, "email", "profile"}, p.config.Scopes...)
	// Some providers name groups only under this scope, and others refuse a scope that they do not list.
	var metadata claims
	if provider.Claims(&metadata) == nil && slices.Contains(metadata.list("scopes_supported"), "groups") && p.config.Roles.anyMember(isGroup) {
		scopes = append(scopes, "groups")
	}
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: attempt.CallbackURL, Scopes: scopes,
	}
}

func (p *Provider) verify(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, attempt Attempt) (said claims, err error) {
	signed, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, signed)
	if err != nil {
		return nil, err
	}
	// Verify leaves the nonce to its caller.
	if token.Nonce != attempt.Nonce {
		return nil, errors.New("it was issued for another sign-in")
	}
	err = token.Claims(&said)
	return said, err
}

// addUserInfo asks for the address and the groups if the ID token lacks them, which the standard allows.
func (p *Provider) addUserInfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, said claims) error {
	lacksEmail := said["email_verified"] == nil
	lacksGroups := said[p.config.GroupsClaim] == nil && p.config.Roles.anyMember(isGroup)
	if !lacksEmail && !lacksGroups || provider.UserInfoEndpoint() == "" {
		return nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return err
	}
	if info.Subject != said["sub"] {
		return errors.New("its answer is about somebody else")
	}
	var more claims
	if err := info.Claims(&more); err != nil {
		return err
	}
	said.add(more)
	return nil
}
