package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"dynonode/internal/access"
)

func hashPasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hash-password",
		Short: "Hash a password for the list of users",
		Long:  "Hash a password for the list of users. It is asked for on a terminal, and is otherwise\nthe first line of standard input.",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			password, err := readPassword(cmd)
			if err != nil {
				return err
			}
			if password == "" {
				return errors.New("the password is empty")
			}
			hash, err := access.Hash(password, access.Rounds)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), hash)
			}
			return err
		},
	}
}

func readPassword(cmd *cobra.Command) (string, error) {
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		// In raw mode Ctrl-C is input, so the terminal is always put back.
		state, err := term.MakeRaw(fd)
		if err != nil {
			return "", err
		}
		password, err := term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{os.Stdin, cmd.ErrOrStderr()}, "").ReadPassword("Password: ")
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return password, errors.Join(err, term.Restore(fd, state))
	}
	lines := bufio.NewScanner(cmd.InOrStdin())
	lines.Scan()
	return strings.TrimPrefix(lines.Text(), "\ufeff"), lines.Err()
}

// noArguments is cobra.NoArgs without its echo of the word, which may be a password.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments: see `%s --help`", cmd.Name(), cmd.CommandPath())
	}
	return nil
}
