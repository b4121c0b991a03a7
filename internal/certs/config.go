package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"

	"google.golang.org/grpc/credentials"
)

// ServerConfig gives each new connection the present files. clientAuth applies if there is a ClientCA.
func (s *Source) ServerConfig(clientAuth tls.ClientAuthType) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		material := s.current.Load()
		config := &tls.Config{
			MinVersion:   tls.VersionTLS12,
			NextProtos:   []string{"h2", "http/1.1"},
			Certificates: []tls.Certificate{*material.Pair},
			// A resumed session would skip the checks that new files are meant to bring.
			SessionTicketsDisabled: true,
		}
		if material.ClientCAs != nil {
			config.ClientCAs, config.ClientAuth = material.ClientCAs, clientAuth
		}
		return config, nil
	}}
}

// ClientConfig is for one connection, made now.
func (s *Source) ClientConfig() *tls.Config {
	material := s.current.Load()
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: material.ServerCAs}
	if material.Pair != nil {
		config.Certificates = []tls.Certificate{*material.Pair}
	}
	return config
}

// Credentials secure a gRPC server or client with the present files, and log
// failed handshakes, on which gRPC is silent. An empty serverName stands for the host that is dialled.
func (s *Source) Credentials(serverName string, log *slog.Logger) credentials.TransportCredentials {
	return &transport{credentials.NewTLS(s.ServerConfig(tls.RequireAndVerifyClientCert)), s, serverName, log}
}

type transport struct {
	credentials.TransportCredentials
	source     *Source
	serverName string
	log        *slog.Logger
}

func (t *transport) Clone() credentials.TransportCredentials { return t }

func (t *transport) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := t.TransportCredentials.ServerHandshake(raw)
	if err != nil && !errors.Is(err, io.EOF) { // EOF is a check that the port is open
		t.log.Warn("a client's TLS handshake failed", "client", raw.RemoteAddr().String(), "error", err)
	}
	return conn, info, err
}

func (t *transport) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	// gRPC expects the authority in the certificate, whatever the config says.
	if t.serverName != "" {
		authority = t.serverName
	}
	conn, info, err := credentials.NewTLS(t.source.ClientConfig()).ClientHandshake(ctx, authority, raw)
	if err != nil && ctx.Err() == nil {
		t.log.Warn("the TLS handshake with a server failed", "server", raw.RemoteAddr().String(), "error", err)
	}
	return conn, info, err
}
