package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"dynonode/internal/access"
	"dynonode/internal/network"
)

// credentials are what keeps strangers out of a node. Any of them may be absent.
type credentials struct {
	password, clusterSecret, adminToken string
	users                               []*access.User
	certificates                        *network.Certificates
}

// credentials reads the files that c names, and refuses a c that would let anyone in.
func (c Config) credentials() (k credentials, err error) {
	if err := c.checkExposure(); err != nil {
		return k, err
	}
	for _, path := range []string{c.ClusterSecretFile, c.AdminTokenFile} {
		if c.GenerateSecrets && path != "" {
			if err := access.CreateSecret(path); err != nil {
				return k, fmt.Errorf("--generate-secrets: %w", err)
			}
		}
	}
	var problems [5]error
	k.password, problems[0] = c.password()
	k.users, problems[1] = c.users()
	k.certificates, problems[2] = c.certificates()
	k.clusterSecret, problems[3] = c.clusterSecret()
	k.adminToken, problems[4] = c.adminToken()
	return k, errors.Join(problems[:]...)
}

func (c Config) hasPassword() bool { return c.Password != "" || c.PasswordFile != "" }

func (c Config) password() (string, error) {
	if c.Password != "" && c.PasswordFile != "" {
		return "", errors.New("give --requirepass or --requirepass-file, not both")
	}
	if c.PasswordFile == "" {
		return c.Password, nil
	}
	lines, err := access.ReadSecrets(c.PasswordFile, 1, 1)
	if err != nil {
		return "", fmt.Errorf("--requirepass-file: %w", err)
	}
	return lines[0], nil
}

func (c Config) users() ([]*access.User, error) {
	users, err := parseUsers(c.Users)
	if c.hasPassword() && slices.ContainsFunc(users, named(access.DefaultName)) {
		err = errors.New("the user default already has --requirepass")
	}
	return users, blame("--users", err)
}

func (c Config) certificates() (*network.Certificates, error) {
	if c.TLSCertFile+c.TLSKeyFile+c.TLSClientCAFile == "" {
		return nil, nil
	}
	if c.TLSCertFile == "" || c.TLSKeyFile == "" {
		return nil, errors.New("TLS needs both --tls-cert-file and --tls-key-file")
	}
	certificates := &network.Certificates{CertFile: c.TLSCertFile, KeyFile: c.TLSKeyFile, ClientCAFile: c.TLSClientCAFile}
	return certificates, certificates.Reload()
}

// clusterSecret has two lines during a rotation.
func (c Config) clusterSecret() (string, error) {
	if c.ClusterSecretFile == "" {
		return "", nil
	}
	lines, err := access.ReadSecrets(c.ClusterSecretFile, access.ShortestSecret, 2)
	return strings.Join(lines, "\n"), blame("--cluster-secret-file", err)
}

func (c Config) adminToken() (string, error) {
	if c.AdminTokenFile == "" {
		return "", nil
	}
	token, err := access.ReadToken(c.AdminTokenFile)
	return token, blame("--admin-token-file", err)
}

func blame(flag string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// Reload reads the TLS files again. If they are unfit, the node goes on with those it has.
func (n *Node) Reload() {
	if n.credentials.certificates == nil {
		n.env.Logger.Info("nothing to reload: this node has no TLS certificate")
	} else if err := n.credentials.certificates.Reload(); err != nil {
		n.env.Logger.Error("keeping the old TLS certificates", "err", err)
	} else {
		n.env.Logger.Info("reloaded the TLS certificates")
	}
}
