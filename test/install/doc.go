// Package install tests the two ways to install dynonode, from a copy of the sources and
// outside it. It changes nothing on the machine. Its tests need the build tag tools.
package install
