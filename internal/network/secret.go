package network

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
)

// DeriveKey returns 32 bytes that depend only on secret and purpose.
func DeriveKey(secret, purpose string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "dynonode "+purpose, 32)
	if err != nil {
		panic(err) // only for lengths that SHA-256 cannot give
	}
	return key
}

// WithSecret returns a Network whose streams are TLS between holders of secret.
// All of them derive the same key pair, and accept no other: there are no
// certificates to manage.
func WithSecret(base Network, secret string) (Network, error) {
	private := ed25519.NewKeyFromSeed(DeriveKey(secret, "peers"))
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return secured{base, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // there is no chain; the key is checked below
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer has another cluster secret")
			}
			return nil
		},
	}}, nil
}

type secured struct {
	Network
	config *tls.Config
}

func (s secured) Listen(addr string) (net.Listener, error) {
	listener, err := s.Network.Listen(addr)
	if err != nil {
		return nil, err
	}
	return securedListener{listener, s.config}, nil
}

func (s secured) Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := s.Network.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	client := tls.Client(conn, s.config)
	if err := client.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return securedConn{client}, nil
}

type securedListener struct {
	net.Listener
	config *tls.Config
}

// Accept leaves the handshake to the first read, and so under that read's deadline.
func (l securedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return securedConn{tls.Server(conn, l.config)}, nil
}

// securedConn closes without TLS's farewell, which would wait for a silent peer.
type securedConn struct{ *tls.Conn }

func (c securedConn) Close() error { return c.NetConn().Close() }
