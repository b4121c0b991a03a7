package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/identity"
	"example.com/rlsd/tiers"
)

const (
	sessionCookie = "rlsd_session"
	// The cookies' key comes from the root token, which a person may have chosen. Anyone who holds
	// a cookie can test guesses at that token, so deriving the key is made slow.
	keyIterations = 200_000
)

// session is one sign-in, with either a token or the company's login.
type session struct {
	ID, Token string
	Person    *identity.Person
	Started   int64
}

func (s session) message() *adminv1.Session {
	return &adminv1.Session{Id: s.ID, Started: &timestamppb.Timestamp{Seconds: s.Started}}
}

// cookies keeps the whole session in the browser, so any replica can serve the
// next request and a revoked token ends its sessions. Each cookie is sealed
// because a browser sends cookies to every port of a host.
type cookies struct{ sealer func() cipher.AEAD }

func newCookies(secret string) cookies {
	return cookies{sync.OnceValue(func() cipher.AEAD {
		key := must(pbkdf2.Key(sha256.New, secret, []byte("rlsd console session"), keyIterations, 32))
		return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
	})}
}

func (c cookies) startSession(w http.ResponseWriter, s session, secure bool, now time.Time) {
	s.ID, s.Started = rand.Text(), now.Unix()
	c.set(w, sessionCookie, s, tiers.SessionLength, secure)
}

// session gives the zero session if the request has none, or one that has run out.
func (c cookies) session(r *http.Request, now time.Time) (s session) {
	if !c.read(r, sessionCookie, &s) || now.Sub(time.Unix(s.Started, 0)) >= tiers.SessionLength {
		return session{}
	}
	return s
}

// set seals the cookie's name with its value, so that one kind of cookie cannot pass for another.
func (c cookies) set(w http.ResponseWriter, name string, value any, life time.Duration, secure bool) {
	sealed := c.sealer().Seal(nil, nil, must(json.Marshal(value)), []byte(name))
	setCookie(w, name, base64.RawURLEncoding.EncodeToString(sealed), int(life.Seconds()), secure)
}

func (c cookies) read(r *http.Request, name string, into any) (found bool) {
	cookie, err := r.Cookie(name)
	if err != nil {
		return false
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return false
	}
	plain, err := c.sealer().Open(nil, nil, sealed, []byte(name))
	return err == nil && json.Unmarshal(plain, into) == nil
}

func (cookies) clear(w http.ResponseWriter, r *http.Request, name string) {
	setCookie(w, name, "", -1, usesTLS(r))
}

func setCookie(w http.ResponseWriter, name, value string, maxAge int, secure bool) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: secure,
		// Lax lets a link in a ticket open an account. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
	})
}

// usesTLS reports whether the browser sees an https address. Where a proxy ends
// TLS, the browser says so in the Origin of a form or the Referer of a link.
func usesTLS(r *http.Request) bool {
	own := "https://" + r.Host
	return r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") ||
		strings.HasPrefix(r.Referer(), own+"/") || r.Header.Get("X-Forwarded-Proto") == "https"
}

// must is for calls that fail only on arguments that are fixed in the source.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
